# docs/deployment.md explains the chart, and ../examples has whole sets of values.

image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # Left empty: the chart's appVersion.
  tag: ""
  pullSecrets: []

# The names of two Secrets that you make. The chart makes none.
secrets:
  # Required. Each key becomes a variable of identity and the apply job: BALLAST_SECRET, DATABASE_URL, and any
  # other that `config` names outside `gateway`.
  identity: ""
  # Required. Its key BALLAST_GATEWAY_SECRET goes to both roles.
  gateway: ""

# ballast.yaml, of which each role gets its own part. It goes into ConfigMaps, so write secrets as ${NAME}.
# The chart sets `listen`, `dataDir` and `gateway.identity`.
config:
  # Required.
  publicUrl: ""
  # Reached with verified TLS. For a private authority, mount its file under `identity` and add ?sslrootcert=FILE to the URL.
  database: ${DATABASE_URL}
  # Required: the addresses of the ingress controller's pods, and of any load balancer that forwards HTTP to them.
  trustedProxies: []
  gateway:
    # Required.
    origins: []

identity:
  # With autoscaling, the fewest.
  replicas: 2
  autoscaling: { enabled: true, maxReplicas: 8, cpuUtilization: 70 }
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 1Gi }
  # The apply job gets these six too. Volumes are for files that `config` names, such as certificates.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

gateway:
  replicas: 2
  autoscaling: { enabled: true, maxReplicas: 8, cpuUtilization: 70 }
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    limits: { memory: 1Gi }
  # Each gateway's volume. Kubernetes does not let an upgrade change these.
  state:
    size: 1Gi
    # Left empty: the cluster's default.
    storageClass: ""
  # For the variables that `config.gateway` and `config.tracing` name.
  env: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# How long a pod goes on serving after it is told to end, while the ingress controller learns of it.
drainDelaySeconds: 10

# Each of the three gets an Ingress if it has hosts. The management listener never does.
ingress:
  className: ""
  identity: { hosts: [], tlsSecret: "", annotations: {} }
  gateway: { hosts: [], tlsSecret: "", annotations: {} }
  # The console and the API, for those who sign in. It needs `config.consoleOrigins`.
  admin: { hosts: [], tlsSecret: "", annotations: {} }

# All that is not listed here is denied, but for DNS and the calls between Ballast's own pods.
networkPolicy:
  enabled: true
  # Required: the peers that may reach the public ports.
  publicFrom: []
  # The peers that may reach the management ports, such as Prometheus.
  managementFrom: []
  # Required: egress rules to PostgreSQL, at this site and every other. Gateways never get them.
  databaseEgress: []
  # Egress rules to mail servers, identity providers, tenants' password servers, apps and a trace collector.
  identityEgress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  # Egress rules to your services, Redis and a trace collector.
  gatewayEgress: []
