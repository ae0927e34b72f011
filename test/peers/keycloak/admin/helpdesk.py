"""A help desk's tool on python-keycloak. Each step prints one line: what the call gave, or how it failed."""

import json
import os

from keycloak import KeycloakAdmin, KeycloakOpenID
from keycloak.exceptions import KeycloakError

SERVER, REALM, PASSWORD, SECRET = (os.environ[name] for name in ("SERVER", "REALM", "PASSWORD", "SECRET"))


def step(name, call, *args, part=lambda result: result, **options):
    try:
        result = call(*args, **options)
        print(json.dumps({"step": name, "body": part(result)}, default=bytes.decode))
        return result
    except KeycloakError as error:
        print(json.dumps({"step": name, "status": error.response_code, "body": json.loads(error.response_body)}))


def names(items):
    return ",".join(sorted(item.get("username") or item["name"] for item in items))


person = KeycloakAdmin(SERVER, username="boss", password=PASSWORD, realm_name=REALM)
service = KeycloakAdmin(SERVER, client_id="provisioner", client_secret_key=SECRET, realm_name=REALM)
app = KeycloakOpenID(SERVER, REALM, "app")

profile = {"username": "ada", "email": "ada@example.test", "firstName": "Ada", "lastName": "Lovelace", "enabled": True}
ada = step("create a user", person.create_user, {**profile, "attributes": {"department": "research"}})
step("create if missing", person.create_user, profile, exist_ok=True)
step("refused: the same user", person.create_user, profile, exist_ok=False)
step("read a user", person.get_user, ada)
step("find an id", person.get_user_id, "ada")
step("list users page by page", person.get_users, {}, part=names)
step("count users", person.users_count)
step("set a password", person.set_user_password, ada, PASSWORD, temporary=False)
step("disable a user", person.disable_user, ada)
step("refused: a disabled user signs in", app.token, "ada", PASSWORD)
step("enable a user", person.enable_user, ada)
step("mail actions", person.send_update_account, ada, ["UPDATE_PASSWORD"], lifespan=600)
step("mail a verification", person.send_verify_email, ada)
step("refresh the admin's token", person.connection.refresh_token)

step("create a role", service.create_realm_role, {"name": "agent"})
step("create a role if missing", service.create_realm_role, {"name": "agent"}, skip_exists=True)
agent = step("read a role", service.get_realm_role, "agent")
support = step("create a group", service.create_group, {"name": "support"})
second_line = step("create a child", service.create_group, {"name": "second-line"}, parent=support)
step("read the tree", service.get_groups, full_hierarchy=True)
step("read by path", service.get_group_by_path, "/support/second-line")
step("give the group a role", service.assign_group_realm_roles, support, [agent])
step("join a group", service.group_user_add, ada, second_line)
step("list members", service.get_group_members, second_line, part=names)
step("list effective roles", service.get_composite_realm_roles_of_user, ada, part=names)

tickets = step("create a client", service.create_client, {"clientId": "tickets", "serviceAccountsEnabled": True})
step("find a client's id", service.get_client_id, "tickets")
step("make a secret", service.generate_client_secrets, tickets)
step("create a client role", service.create_client_role, tickets, {"name": "close"})
close = step("read a client role", service.get_client_role, tickets, "close")
step("give a client role", service.assign_client_role, ada, tickets, [close])
step("list all roles", service.get_all_roles_of_user, ada)

tokens = app.token("ada", PASSWORD)
step("read a token", app.decode_token, tokens["access_token"], part=lambda claims: claims["resource_access"]["tickets"])
step("list sessions", service.get_sessions, ada)
step("read the brute-force status", service.get_bruteforce_detection_status, ada)
step("log out", service.user_logout, ada)
step("refused: refresh after logout", app.refresh_token, tokens["refresh_token"])

step("delete a client", service.delete_client, tickets)
step("delete a group", service.delete_group, support)
step("delete a user", service.delete_user, ada)
step("refused: read a deleted user", service.get_user, ada)
