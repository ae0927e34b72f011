import jakarta.ws.rs.WebApplicationException;
import jakarta.ws.rs.core.Response;
import java.util.*;
import java.util.concurrent.Callable;
import org.keycloak.OAuth2Constants;
import org.keycloak.admin.client.*;
import org.keycloak.admin.client.resource.*;
import org.keycloak.representations.idm.*;
import org.keycloak.util.JsonSerialization;

/** Onboards an employee with Keycloak's Java admin client. Each step prints one line: what the call gave. */
public class Onboarding {
  static final String SERVER = System.getenv("SERVER"), REALM = System.getenv("REALM");
  static final String PASSWORD = System.getenv("PASSWORD"), SECRET = System.getenv("SECRET");

  static <T> T step(String name, Callable<T> call) throws Exception {
    var line = new HashMap<String, Object>(Map.of("step", name));
    T result = null;
    Object seen;
    try {
      seen = result = call.call();
    } catch (WebApplicationException refusal) {
      seen = refusal.getResponse();
    }
    if (seen instanceof Response response) {
      line.put("status", response.getStatus());
      line.put("location", response.getLocation());
      if (response.getStatus() >= 400) line.put("body", response.readEntity(Map.class));
      response.close();
    } else {
      line.put("body", seen);
    }
    System.out.println(JsonSerialization.writeValueAsString(line));
    return result;
  }

  static void act(String name, Runnable call) throws Exception {
    step(name, () -> { call.run(); return "done"; });
  }

  static String create(String name, Callable<Response> call) throws Exception {
    return CreatedResponseUtil.getCreatedId(step(name, call));
  }

  static List<String> names(List<RoleRepresentation> roles) {
    return roles.stream().map(RoleRepresentation::getName).toList();
  }

  public static void main(String[] args) throws Exception {
    try (Keycloak person = Keycloak.getInstance(SERVER, REALM, "boss", PASSWORD, "admin-cli");
        Keycloak service = KeycloakBuilder.builder().serverUrl(SERVER).realm(REALM)
            .grantType(OAuth2Constants.CLIENT_CREDENTIALS).clientId("provisioner").clientSecret(SECRET).build()) {
      String id = hire(service.realm(REALM));
      equip(person.realm(REALM), id);
      step("refresh the admin's token", () -> person.tokenManager().refreshToken().getTokenType());
      step("read server info", () -> person.serverInfo().getInfo() != null);
      step("delete a user", () -> service.realm(REALM).users().delete(id));
      step("refused: read a deleted user", () -> service.realm(REALM).users().get(id).toRepresentation());
    }
  }

  static String hire(RealmResource realm) throws Exception {
    var password = new CredentialRepresentation();
    password.setType(CredentialRepresentation.PASSWORD);
    password.setValue(PASSWORD);
    password.setTemporary(false);
    var ada = new UserRepresentation();
    ada.setUsername("ada");
    ada.setEmail("ada@example.test");
    ada.setFirstName("Ada");
    ada.setLastName("Lovelace");
    ada.setEnabled(true);
    ada.singleAttribute("department", "research");
    String id = create("create a user", () -> realm.users().create(ada));
    step("refused: the same user", () -> realm.users().create(ada));

    UserResource user = realm.users().get(id);
    act("set a password", () -> user.resetPassword(password));
    act("edit a user", () -> {
      var stored = user.toRepresentation();
      stored.setEmailVerified(true);
      user.update(stored);
    });
    step("read a user", user::toRepresentation);
    step("search by username", () -> realm.users().searchByUsername("ada", true));
    step("search by attribute", () -> realm.users().searchByAttributes("department:research").size());
    step("count users", () -> realm.users().count());
    step("list credentials", user::credentials);
    act("mail actions", () -> user.executeActionsEmail(List.of("UPDATE_PASSWORD")));
    return id;
  }

  static void equip(RealmResource realm, String id) throws Exception {
    UserResource user = realm.users().get(id);
    act("create a role", () -> realm.roles().create(new RoleRepresentation("engineer", "Builds", false)));
    var engineer = step("read a role", () -> realm.roles().get("engineer").toRepresentation());
    act("give a role", () -> user.roles().realmLevel().add(List.of(engineer)));
    step("list effective roles", () -> names(user.roles().realmLevel().listEffective()));
    step("list a role's users", () -> realm.roles().get("engineer").getUserMembers().size());

    var team = new GroupRepresentation();
    team.setName("engines");
    String group = create("create a group", () -> realm.groups().add(team));
    act("join a group", () -> user.joinGroup(group));
    step("list a user's groups", user::groups);
    step("read by path", () -> realm.getGroupByPath("/engines"));

    var tool = new ClientRepresentation();
    tool.setClientId("workshop");
    tool.setServiceAccountsEnabled(true);
    tool.setRedirectUris(List.of("https://workshop.example.test/callback"));
    ClientResource client = realm.clients().get(create("create a client", () -> realm.clients().create(tool)));
    act("send a client back", () -> client.update(client.toRepresentation()));
    step("find a client", () -> realm.clients().findByClientId("workshop"));
    step("make a secret", client::generateNewSecret);
    step("read a service account", client::getServiceAccountUser);

    act("edit the realm", () -> {
      var stored = realm.toRepresentation();
      stored.setDisplayName("Engines Ltd");
      realm.update(stored);
    });
    step("read the realm", () -> realm.toRepresentation().getDisplayName());

    Keycloak.getInstance(SERVER, REALM, "ada", PASSWORD, "app").tokenManager().getAccessToken();
    step("list sessions", user::getUserSessions);
    step("list logins", () -> realm.getEvents(List.of("LOGIN"), "app", id, (String) null, null, null, 0, 5).size());
    act("log out", user::logout);
    act("delete a client", client::remove);
  }
}
