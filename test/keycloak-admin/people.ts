/** Users, and what Keycloak finds among them. test/peers/keycloak/admin-users.test.ts asks the real one. */

function person(username: string, email: string, firstName: string, lastName: string, rest: object = {}) {
  return { username, email, firstName, lastName, enabled: true, ...rest };
}

export const PEOPLE = [
  person('ada', 'ada@acme.test', 'Ada', 'Lovelace', { emailVerified: true, attributes: { team: ['Web', 'ops'] } }),
  person('adam', 'smith@globex.test', 'Adam', 'Smith', { enabled: false, attributes: { team: ['webmail'] } }),
  person('bea_k', 'b.canada@acme.test', 'Mary Beatrice', "O'Neil", { attributes: { town: ['San José'] } }),
  person('emile', 'zola@globex.test', 'Zoé', 'Zola', {
    federatedIdentities: [{ identityProvider: 'corp', userId: 'e-1', userName: 'ez' }],
  }),
  { username: 'nobody', enabled: true },
];

/** Each query, with the usernames that it gives. The realm also has the client `boss`, with a service account. */
export const SEARCHES = [
  ['', 'ada adam bea_k emile nobody'],
  ['first=1&max=2', 'adam bea_k'],
  ['first=3&max=-1', 'emile nobody'],
  ['max=0', ''],
  ['search=', 'ada adam bea_k emile nobody'],
  ['search=*', 'ada adam bea_k emile nobody'],
  ['search=ADA', 'ada adam'],
  ['search=ada&first=1', 'adam'],
  ['search="ada"', 'ada'],
  ['search=*ada*', 'ada adam bea_k'],
  ['search=*@globex', 'adam emile'],
  ['search=a*m', 'ada adam'],
  ['search=ada smi', 'adam'],
  ['search=beatrice', ''],
  ['search="mary beatrice"', ''],
  ["search=o'n", 'bea_k'],
  ['search=oneil', ''],
  ['search=zoé', 'emile'],
  ['search=zoe', ''],
  ['search=web', ''],
  ['search=bea_', 'bea_k'],
  ['search=ad_', ''],
  ['search=service', ''],
  ['search=ada&enabled=false', 'adam'],
  ['search=ada&emailVerified=true', 'ada'],
  ['search=ada&lastName=zola', 'ada adam'],
  ['search=ada&q=team:web', 'ada adam'],
  ['search=ada&exact=true', 'ada adam'],
  ['search=username:ada emile', 'ada emile'],
  ['search=email:ZOLA@globex.test', 'emile'],
  ['search=id:missing', ''],
  ['username=DA', 'ada adam'],
  ['username=da&enabled=true', 'ada'],
  ['username=ADA&exact=true', 'ada'],
  ['username=a*', ''],
  ['username=bo', 'nobody service-account-boss'],
  ['username=service-account-boss&exact=true', 'service-account-boss'],
  ['email=ada@', 'ada bea_k'],
  ['email=', 'ada adam bea_k emile nobody'],
  ['search=&username=&email=ada@acme.test&exact=true', 'ada'],
  ['username=b_a', ''],
  ['username=%', ''],
  ['email=ada@acme.test&exact=true', 'ada'],
  ['firstName=beat', 'bea_k'],
  ['firstName=ZOÉ&exact=true', 'emile'],
  ['firstName=mary&exact=true', ''],
  ['lastName=l&email=globex', 'emile'],
  ['enabled=false', 'adam'],
  ['enabled=true', 'ada bea_k emile nobody service-account-boss'],
  ['emailVerified=true', 'ada'],
  ['exact=true', 'ada adam bea_k emile nobody service-account-boss'],
  ['q=team:web', 'ada'],
  ['q=team:web&exact=false', 'ada adam'],
  ['q=team:ops enabled:true', 'ada'],
  ['q=town:"san josé"', 'bea_k'],
  ['q=team:web town:x', ''],
  ['q=username:dam', 'adam'],
  ['q=team', 'ada adam bea_k emile nobody'],
  ['idpAlias=corp', 'emile'],
  ['idpUserId=e-1', 'emile'],
  ['idpAlias=corp&idpUserId=e-1', 'emile'],
  ['idpAlias=corp&idpUserId=e-2', ''],
];

/** A provider that is never called. */
export const CORP = { type: 'oidc', issuer: 'https://127.0.0.1:9', clientId: 'acme', clientSecret: 'secret-of-acme' };
