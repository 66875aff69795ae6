// release: 17
package market;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Index;
import jakarta.persistence.Table;

@Entity
@Table(indexes = @Index(columnList = "shelf"))
public class Product {
    @Id
    private int id;
    private int shelf;
    private String name;
    private int cents;

    protected Product() {}

    Product(int id, int shelf, String name, int cents) {
        this.id = id;
        this.shelf = shelf;
        this.name = name;
        this.cents = cents;
    }

    public int getId() {
        return id;
    }

    public String getName() {
        return name;
    }

    public String getPrice() {
        return java.math.BigDecimal.valueOf(cents, 2).toPlainString();
    }

    public int getCents() {
        return cents;
    }
}
