# Traefik 3 in front of one service, with Ballast deciding who may pass. For the file provider.
# See docs/forward-auth.md.
http:
  routers:
    # Signing in and out. /.ballast/auth must never be reachable from outside.
    ballast:
      rule: Host(`app.example.com`) && PathPrefix(`/.ballast/`) && !PathPrefix(`/.ballast/auth`)
      middlewares: [ballast-clean]
      service: ballast
      tls: {}
    app:
      rule: Host(`app.example.com`) && !PathPrefix(`/.ballast/`)
      middlewares: [ballast-clean, ballast-auth, ballast-private]
      service: app
      tls: {}

  middlewares:
    ballast-clean:
      headers:
        customRequestHeaders:
          X-Ballast-Proxy: traefik
          # An empty value removes the header.
          X-Forwarded-Method: ""
          X-Forwarded-Uri: ""
          # Traefik can't hand renewed tokens back, so Ballast must not rotate one.
          X-Refresh-Token: ""
          Forwarded: ""
          Proxy: ""
    ballast-auth:
      forwardAuth:
        # Traefik adds X-Forwarded-Method, -Uri, -Host, -Proto and -For.
        address: http://127.0.0.1:8000/.ballast/auth
        trustForwardHeader: false
        authResponseHeaders:
          - X-User-Id
          - X-User-Realm
          - X-User-Email
          - X-User-Name
          - X-User-Username
          - X-User-Roles
          - X-User-Groups
          - X-Consumer
          - Authorization
          - X-Api-Key
          - Cookie
          - X-Request-Id
          - X-Ballast-Proxy
        # The name ends in the realm's. With cookie.domain, it starts with __Secure-.
        addAuthCookiesToResponse: [__Host-ballast_session_acme]
    # Any response may carry a renewed cookie or be one user's own, and Traefik can't mark those alone.
    ballast-private:
      headers:
        customResponseHeaders:
          Cache-Control: private, no-store
          CDN-Cache-Control: ""
          Cloudflare-CDN-Cache-Control: ""
          Surrogate-Control: ""
          Edge-Control: ""

  services:
    ballast:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
