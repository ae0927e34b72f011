import org.springframework.boot.SpringApplication;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.oauth2.client.OAuth2AuthorizedClient;
import org.springframework.security.oauth2.client.annotation.RegisteredOAuth2AuthorizedClient;
import org.springframework.security.oauth2.client.oidc.web.logout.OidcClientInitiatedLogoutSuccessHandler;
import org.springframework.security.oauth2.client.registration.ClientRegistrationRepository;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Pages behind a login, and an API behind bearer tokens. The test gives the addresses as Spring's properties. */
@SpringBootConfiguration
@EnableAutoConfiguration
@RestController
public class Shop {
  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }

  @Bean
  @Order(1)
  SecurityFilterChain api(HttpSecurity http) {
    return http.securityMatcher("/api/**")
        .authorizeHttpRequests(rules -> rules.requestMatchers("/api/admin").hasRole("admin").anyRequest().hasRole("staff"))
        .oauth2ResourceServer(server -> server.jwt(Customizer.withDefaults()))
        .build();
  }

  @Bean
  SecurityFilterChain pages(HttpSecurity http, ClientRegistrationRepository registrations) {
    var atProvider = new OidcClientInitiatedLogoutSuccessHandler(registrations);
    atProvider.setPostLogoutRedirectUri("{baseUrl}/bye");
    return http.authorizeHttpRequests(rules -> rules.requestMatchers("/bye", "/error").permitAll().anyRequest().authenticated())
        .oauth2Login(Customizer.withDefaults())
        .logout(logout -> logout.logoutSuccessHandler(atProvider))
        .oidcLogout(logout -> logout.backChannel(Customizer.withDefaults()))
        .build();
  }

  /** Spring renews the token first if it has less than a minute left. */
  @GetMapping("/account")
  String account(Authentication user, @RegisteredOAuth2AuthorizedClient("acme") OAuth2AuthorizedClient client) {
    return user.getName() + " " + client.getAccessToken().getTokenValue();
  }

  @GetMapping({"/api/orders", "/api/admin"})
  String caller(Authentication caller) {
    return caller.getName();
  }

  @GetMapping("/bye")
  String bye() {
    return "Signed out";
  }
}
