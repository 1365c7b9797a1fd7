{{- if .Values.preUpgrade.enabled }}
{{- /* All of it is a hook, since on the upgrade that adds this chart nothing else of it exists yet. */}}
{{- $name := include "kubestow.hookName" . }}
{{- $account := include "kubestow.accountName" (list . $name) }}
{{- $backup := omit (include "kubestow.defaults" . | fromJson) "retention" }}
{{- $preserveRules := .Values.preUpgrade.rules | default (include "kubestow.rolesOf" (list . $backup.set) | fromYaml).preserve }}
{{- $rules := concat (include "kubestow.backupRules" (list . $backup) | fromJsonArray) $preserveRules }}
{{- $early := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-weight" "-101" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{ include "kubestow.support" (dict "root" . "name" $name "account" $account "rules" $rules "annotations" $early) }}
---
apiVersion: batch/v1
kind: Job
{{- $annotations := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-weight" "-100" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{ include "kubestow.metadata" (dict "root" . "name" $name "annotations" $annotations) }}
spec:
  {{- /* Its log stays for a day. */}}
  ttlSecondsAfterFinished: 86400
  {{- include "kubestow.jobSpec" (dict "root" . "backup" $backup "account" $account "config" $name "preserve" (not (empty $preserveRules))) | nindent 2 }}
{{- end }}
