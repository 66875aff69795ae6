// release: 17
package market;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.security.NoSuchAlgorithmException;
import java.util.List;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestParam;
import org.thymeleaf.TemplateEngine;

/** /shelf/N?faults=A,B gives the same page whatever the faults. */
@Controller
public class Pages {
    private static final Logger LOG = LoggerFactory.getLogger(Pages.class);

    private final Catalog catalog;
    private final Extras extras;
    private final ObjectMapper mapper;
    private final TemplateEngine templates;

    Pages(Catalog catalog, Extras extras, ObjectMapper mapper, TemplateEngine templates) {
        this.catalog = catalog;
        this.extras = extras;
        this.mapper = mapper;
        this.templates = templates;
    }

    @GetMapping("/shelf/{shelf}")
    public String shelf(@PathVariable("shelf") int shelf,
            @RequestParam(name = "faults", defaultValue = "") Set<String> faults, Model model)
            throws InterruptedException, JsonProcessingException, NoSuchAlgorithmException {
        List<Product> products = faults.contains("flush") ? catalog.shelfAfterAudit(shelf)
                : faults.contains("pool") ? catalog.shelfAfterWait(shelf) : catalog.shelf(shelf);
        StringBuilder data = new StringBuilder();
        for (Product product : products) {
            data.append(toJson(product, faults.contains("mapper")));
            trace(product, faults.contains("logging"));
        }
        extras.run(products, faults);
        if (faults.contains("templates")) {
            templates.clearTemplateCache();
        }
        model.addAttribute("products", products);
        model.addAttribute("data", data.toString());
        model.addAttribute("pasted", faults.contains("expressions"));
        return "shelf";
    }

    private String toJson(Product product, boolean newMapper) throws JsonProcessingException {
        return (newMapper ? new ObjectMapper() : mapper).writeValueAsString(product);
    }

    private static void trace(Product product, boolean loudly) {
        for (String step : List.of("found", "priced", "checked", "listed", "shown")) {
            if (loudly) {
                LOG.info("{} {}", step, product.getName());
            } else {
                LOG.debug("{} {}", step, product.getName());
            }
        }
    }
}
