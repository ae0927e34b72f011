{{/*
Takes the keys that are null out of a map, at any depth. A later values file removes a key that way, but Helm acts on it
only for the keys in the chart's own values.
*/}}
{{- define "ballast.dropNulls" -}}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}
{{- else if kindIs "map" $value }}{{ include "ballast.dropNulls" $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Identity's ballast.yaml. */}}
{{- define "ballast.identityConfig" -}}
{{- include "ballast.dropNulls" .Values.config -}}
listen:
  identity: 0.0.0.0:8080
  management: 0.0.0.0:9000
  admin: 0.0.0.0:9001
dataDir: /var/lib/ballast
{{ omit .Values.config "gateway" | toYaml }}
{{- end }}

{{/*
The gateway's ballast.yaml, which tells nothing of databases or realms.

It calls the ready identity pods first. In a database outage there are none, and it goes on to the name of all the
pods, which still pass the battery's switch on and say which shards are down.
*/}}
{{- define "ballast.gatewayConfig" -}}
{{- include "ballast.dropNulls" .Values.config -}}
listen:
  gateway: 0.0.0.0:8000
  management: 0.0.0.0:9000
dataDir: /var/lib/ballast
{{ pick .Values.config "trustedProxies" "log" "tracing" "timers" "site" | toYaml }}
gateway:
  identity:
    - http://{{ .Release.Name }}-management:9000
    - http://{{ .Release.Name }}-identity-pods:9000
  {{- toYaml .Values.config.gateway | nindent 2 }}
{{- end }}
