{{- range $role := list "identity" "gateway" }}
{{- $values := index $.Values $role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels:
    {{- include "ballast.labels" (list $ $role) | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "ballast.selector" (list $ $role) | nindent 6 }}
{{- if $values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels:
    {{- include "ballast.labels" (list $ $role) | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: {{ if eq $role "gateway" }}StatefulSet{{ else }}Deployment{{ end }}
    name: {{ $.Release.Name }}-{{ $role }}
  minReplicas: {{ $values.replicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $values.autoscaling.cpuUtilization }} }
  behavior:
    # Load falls in a database outage, and a new pod is not ready until that is over.
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
{{- end }}
{{- end }}
