#!/usr/bin/env bash
# Sets an app up with kcadm.sh. Each step prints one line: the exit code, and the command's output and messages.
set -u

as_json() {
  local text=${1//$'\n'/ }
  [[ $text == [{[]* ]] && echo "$text" || echo "\"${text//\"/\\\"}\""
}

step() {
  output=$("$KCADM" "${@:2}" --config "$HOME/kcadm.config" 2>"$HOME/messages")
  printf '{"step": "%s", "exit": %d, "body": %s, "messages": %s}\n' \
    "$1" $? "$(as_json "$output")" "$(as_json "$(<"$HOME/messages")")"
}

step 'sign in as a user' config credentials --server "$SERVER" --realm "$REALM" --user boss --password "$PASSWORD"
step 'create a user' create users -s username=ada -s email=ada@example.test -s enabled=true -i
ada=$output
step 'refused: the same user' create users -s username=ada
step 'edit a user' update "users/$ada" -s firstName=Ada -s 'attributes.department=["research"]'
step 'set a password' set-password --username ada --new-password "$PASSWORD" --temporary
step 'find a user' get users -q username=ada -q exact=true
step 'give a role' add-roles --uusername ada --cclientid realm-management --rolename view-users
step 'list effective roles' get-roles --uusername ada --cclientid realm-management --effective --fields name

step 'sign in as a service account' config credentials --server "$SERVER" --realm "$REALM" \
  --client provisioner --secret "$SECRET"
step 'create a client' create clients -s clientId=books -s 'redirectUris=["https://books.example.test/*"]'
step 'edit the realm' update "realms/$REALM" -s displayName=Books -o --fields displayName
step 'delete a user' delete "users/$ada"
