{{/* The flags of both commands, as a JSON list. */}}
{{- define "kubestow.commonArgs" -}}
{{- $set := .backup.set -}}
{{- if not $set }}{{ $set = printf "/etc/kubestow/config/%s" (include "kubestow.customSetFile" .root) }}{{ end -}}
{{- list (printf "--set=%s" $set) (printf "--log-format=%s" .root.Values.logFormat) | toJson -}}
{{- end }}

{{/* As a JSON list. With the form --flag=value, no value can pass for a flag. */}}
{{- define "kubestow.backupArgs" -}}
{{- $values := .root.Values -}}
{{- $args := concat (list "backup") (include "kubestow.commonArgs" . | fromJsonArray) -}}
{{- $args = append $args (printf "--store=%s" .backup.store) -}}
{{- range include "kubestow.recipients" .root | fromJsonArray }}{{ $args = append $args (printf "--recipient=%s" (trim .)) }}{{ end -}}
{{- with .backup.clusterId }}{{ $args = append $args (printf "--cluster-id=%s" .) }}{{ end -}}
{{- range .backup.namespaces }}{{ $args = append $args (printf "--namespace=%s" .) }}{{ end -}}
{{- range .backup.releases }}{{ $args = append $args (printf "--release=%s" .) }}{{ end -}}
{{- range .backup.excludeNamespaces }}{{ $args = append $args (printf "--exclude-namespace=%s" .) }}{{ end -}}
{{- range .backup.excludeResources }}{{ $args = append $args (printf "--exclude-resource=%s" .) }}{{ end -}}
{{- range .backup.excludeNames }}{{ $args = append $args (printf "--exclude-name=%s" .) }}{{ end -}}
{{- if .backup.snapshotVolumes -}}
  {{- $args = append $args "--snapshot-volumes" -}}
  {{- with .backup.snapshotTimeout }}{{ $args = append $args (printf "--snapshot-timeout=%s" .) }}{{ end -}}
{{- end -}}
{{- range $unit, $count := .backup.retention }}{{ $args = append $args (printf "--keep-%s=%d" $unit (int64 $count)) }}{{ end -}}
{{- if .backup.kubeconfigSecret }}{{ $args = append $args "--kubeconfig=/etc/kubestow/cluster/kubeconfig" }}{{ end -}}
{{- if $values.signing.existingSecret }}{{ $args = append $args "--sign-key=/etc/kubestow/signing/sign.pem" }}{{ end -}}
{{- if and $values.metrics.pushgateway .backup.metricsJob -}}
  {{- $args = concat $args (list (printf "--pushgateway=%s" $values.metrics.pushgateway) (printf "--metrics-job=%s" .backup.metricsJob)) -}}
{{- end -}}
{{- include "kubestow.checkExtraArgs" (list $args ($values.extraArgs | default list)) -}}
{{- concat $args ($values.extraArgs | default list) | toJson -}}
{{- end }}

{{/* The CLI refuses a second value for most flags. Takes (list arguments extraArgs). */}}
{{- define "kubestow.checkExtraArgs" -}}
{{- $values := dict "--set" "set or customSet" "--store" "store" "--log-format" "logFormat" "--snapshot-volumes" "snapshotVolumes" "--snapshot-timeout" "snapshotTimeout" "--cluster-id" "clusterId" "--kubeconfig" "schedules[].kubeconfigSecret" "--sign-key" "signing.existingSecret" "--pushgateway" "metrics.pushgateway" "--metrics-job" "fullnameOverride or schedules[].name" -}}
{{- range list "last" "daily" "weekly" "monthly" }}{{ $_ := set $values (print "--keep-" .) (print "retention." .) }}{{ end -}}
{{- $given := dict -}}
{{- range first . }}{{ $_ := set $given (splitList "=" . | first) true }}{{ end -}}
{{- $extra := dict -}}
{{- range last . -}}
  {{- $flag := splitList "=" . | first | replace "--output" "-o" -}}
  {{- if and (hasKey $given $flag) (hasKey $values $flag) -}}
    {{- fail (printf "extraArgs has %s, which the chart sets; use the value %s instead" $flag (get $values $flag)) -}}
  {{- end -}}
  {{- if and (hasKey $extra $flag) (regexMatch "^(-o|--[a-z-]+)$" $flag) (not (has $flag (list "--namespace" "--recipient" "--recipients-file" "--strict" "--follow" "--no-follow"))) -}}
    {{- fail (printf "extraArgs has %s twice; give it once" $flag) -}}
  {{- end -}}
  {{- $_ := set $extra $flag true -}}
{{- end -}}
{{- end }}

{{/* Takes (dict "root" "backup" "command"), where the command is `backup` or `preserve`. */}}
{{- define "kubestow.container" -}}
{{- $values := .root.Values -}}
{{- $isBackup := eq .command "backup" -}}
{{- $args := concat (list .command) (include "kubestow.commonArgs" . | fromJsonArray) | toJson -}}
{{- if $isBackup }}{{ $args = include "kubestow.backupArgs" . }}{{ end -}}
{{- $version := $values.image.digest | empty | ternary (printf ":%s" ($values.image.tag | default .root.Chart.AppVersion)) (printf "@%s" $values.image.digest) -}}
- name: {{ .command }}
  image: {{ print $values.image.repository $version | toJson }}
  imagePullPolicy: {{ $values.image.pullPolicy }}
  command: [kubestow]
  {{- /* Kubernetes would expand $(NAME) in arguments and variables. */}}
  args: {{ $args | replace "$" "$$" }}
  env:
    - { name: HOME, value: /tmp }
    {{- range $name, $value := dict "AWS_ENDPOINT_URL" $values.s3.endpoint "AWS_REGION" $values.s3.region }}
    {{- if $value }}
    - { name: {{ $name }}, value: {{ $value | replace "$" "$$" | toJson }} }
    {{- end }}
    {{- end }}
    {{- if $values.s3.caBundle }}
    - { name: AWS_CA_BUNDLE, value: /etc/kubestow/config/ca.crt }
    {{- end }}
    {{- range $values.env }}
    - {{ toJson . }}
    {{- end }}
  {{- if and $isBackup $values.s3.existingSecret }}
  envFrom:
    - secretRef: { name: {{ toJson $values.s3.existingSecret }} }
  {{- end }}
  resources: {{ toJson $values.resources }}
  terminationMessagePolicy: FallbackToLogsOnError
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: { drop: [ALL] }
  volumeMounts:
    - { name: tmp, mountPath: /tmp }
    {{- if or $values.customSet $values.s3.caBundle }}
    - { name: config, mountPath: /etc/kubestow/config, readOnly: true }
    {{- end }}
    {{- if .backup.kubeconfigSecret }}
    - { name: cluster, mountPath: /etc/kubestow/cluster, readOnly: true }
    {{- end }}
    {{- if and $isBackup $values.signing.existingSecret }}
    - { name: signing, mountPath: /etc/kubestow/signing, readOnly: true }
    {{- end }}
    {{- if and $isBackup (hasPrefix "/" .backup.store) }}
    - { name: store, mountPath: {{ toJson .backup.store }} }
    {{- end }}
{{- end }}

{{- define "kubestow.volumes" -}}
{{- $values := .root.Values -}}
- { name: tmp, emptyDir: {} }
{{- if or $values.customSet $values.s3.caBundle }}
- { name: config, configMap: { name: {{ toJson .config }} } }
{{- end }}
{{- with .backup.kubeconfigSecret }}
- name: cluster
  secret:
    secretName: {{ toJson .name }}
    items: [{ key: {{ .key | default "value" | toJson }}, path: kubeconfig }]
{{- end }}
{{- with $values.signing.existingSecret }}
- name: signing
  secret:
    secretName: {{ toJson . }}
    items: [{ key: {{ toJson $values.signing.key }}, path: sign.pem }]
{{- end }}
{{- if hasPrefix "/" .backup.store }}
- name: store
  persistentVolumeClaim:
    claimName: {{ $values.volume.existingClaim | default (include "kubestow.fullname" .root) | toJson }}
{{- end }}
{{- end }}

{{/* Takes (dict "root" "backup" "account" "config"), and "preserve" to run that after the backup. */}}
{{- define "kubestow.jobSpec" -}}
{{- $values := .root.Values -}}
{{- $selector := include "kubestow.selectorLabels" .root | fromYaml -}}
activeDeadlineSeconds: {{ int64 $values.activeDeadlineSeconds }}
backoffLimit: {{ int64 $values.backoffLimit }}
podFailurePolicy:
  rules:
    {{- /* Wrong usage and an incomplete backup would only happen again. */}}
    - action: FailJob
      onExitCodes: { operator: In, values: [2, 3] }
    - action: Ignore
      onPodConditions: [{ type: DisruptionTarget, status: "True" }]
template:
  metadata:
    labels: {{ merge (dict) $selector ($values.podLabels | default dict) | toJson }}
    {{- with $values.podAnnotations }}
    annotations: {{ toJson . }}
    {{- end }}
  spec:
    restartPolicy: Never
    serviceAccountName: {{ toJson .account }}
    automountServiceAccountToken: {{ empty .backup.kubeconfigSecret }}
    enableServiceLinks: false
    securityContext: {{ merge (dict) ($values.podSecurityContext | default dict) (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) | toJson }}
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: { matchLabels: {{ toJson $selector }} }
    {{- range $key, $value := pick $values "imagePullSecrets" "hostAliases" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- if $value }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
    {{- end }}
    {{- if .preserve }}
    initContainers:
      {{- include "kubestow.container" (dict "root" .root "backup" .backup "command" "backup") | nindent 6 }}
    {{- end }}
    containers:
      {{- include "kubestow.container" (dict "root" .root "backup" .backup "command" (empty .preserve | ternary "backup" "preserve")) | nindent 6 }}
    volumes:
      {{- include "kubestow.volumes" . | nindent 6 }}
{{- end }}
