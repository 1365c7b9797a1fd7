{{- if .Values.cronJob.enabled }}
{{- $fullname := include "kubestow.fullname" . }}
{{- $account := include "kubestow.accountName" (list . (.Values.serviceAccount.name | default $fullname)) }}
{{- $rules := list }}
{{- range include "kubestow.schedules" . | fromJsonArray }}
{{- if not .kubeconfigSecret }}
{{- $rules = concat $rules (include "kubestow.backupRules" (list $ .) | fromJsonArray) }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
{{ include "kubestow.metadata" (dict "root" $ "name" .name) }}
spec:
  schedule: {{ toJson .schedule }}
  {{- with $.Values.cronJob.timeZone }}
  timeZone: {{ toJson . }}
  {{- end }}
  suspend: {{ .suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: {{ int64 $.Values.cronJob.startingDeadlineSeconds }}
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels: {{ include "kubestow.selectorLabels" $ | fromYaml | toJson }}
    spec:
      {{- include "kubestow.jobSpec" (dict "root" $ "backup" . "account" $account "config" $fullname) | nindent 6 }}
{{- end }}
{{ include "kubestow.support" (dict "root" . "name" $fullname "account" $account "rules" $rules "annotations" dict) }}
{{- end }}
