// release: 17
package market;

import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.context.WebServerApplicationContext;

/** A small web shop on Spring Boot, Tomcat, Thymeleaf and Hibernate. It prints "ready PORT". */
@SpringBootApplication(proxyBeanMethods = false)
public class Market {
    public static void main(String[] args) {
        SpringApplication application = new SpringApplication(Market.class);
        application.setDefaultProperties(Map.of(
                "server.address", "127.0.0.1",
                "server.port", "0",
                "server.tomcat.max-keep-alive-requests", "-1",
                "spring.main.banner-mode", "off",
                "spring.jpa.open-in-view", "false",
                "spring.datasource.hikari.maximum-pool-size", "4",
                "logging.file.name", "market.log",
                "logging.threshold.console", "warn"));
        var context = (WebServerApplicationContext) application.run(args);
        context.getBean(Catalog.class).stock();
        System.out.println("ready " + context.getWebServer().getPort());
    }
}
