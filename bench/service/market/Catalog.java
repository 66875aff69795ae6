// release: 17
package market;

import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import java.util.List;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Catalog {
    private static final int SHELVES = 50;
    private static final int PRODUCTS = 1000;

    @PersistenceContext
    private EntityManager entities;

    @Transactional
    public void stock() {
        for (int id = 0; id < PRODUCTS; id++) {
            entities.persist(new Product(id, id % SHELVES, "Mug no. " + id, 199 + id));
        }
    }

    @Transactional(readOnly = true)
    public List<Product> shelf(int shelf) {
        return find(shelf);
    }

    /** Fault "flush": every product is in a session that may write, so each query first checks them all. */
    @Transactional
    public List<Product> shelfAfterAudit(int shelf) {
        entities.createQuery("from Product", Product.class).getResultList();
        for (int other = 0; other < SHELVES; other++) {
            find(other);
        }
        return find(shelf);
    }

    /** Fault "pool": the transaction keeps its connection while it waits for something else. */
    @Transactional(readOnly = true)
    public List<Product> shelfAfterWait(int shelf) throws InterruptedException {
        List<Product> products = find(shelf);
        Thread.sleep(50);
        return products;
    }

    private List<Product> find(int shelf) {
        return entities.createQuery("from Product where shelf = :shelf", Product.class)
                .setParameter("shelf", shelf)
                .getResultList();
    }
}
