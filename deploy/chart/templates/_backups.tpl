{{/* The top-level values that one backup needs, as JSON. */}}
{{- define "kubestow.defaults" -}}
{{- $backup := pick .Values "set" "store" "clusterId" "namespaces" "releases" "excludeNamespaces" "excludeResources" "excludeNames" "retention" "schedule" "snapshotVolumes" "snapshotTimeout" -}}
{{- $_ := set $backup "suspend" .Values.cronJob.suspend -}}
{{- $_ := set $backup "staleAfterHours" .Values.prometheusRule.staleAfterHours -}}
{{- toJson $backup -}}
{{- end }}

{{/* Every schedule with its defaults filled in, as a JSON list. */}}
{{- define "kubestow.schedules" -}}
{{- $fullname := include "kubestow.fullname" . -}}
{{- $all := list -}}
{{- range $entry := .Values.schedules | default (list dict) -}}
  {{- $backup := include "kubestow.defaults" $ | fromJson -}}
  {{- /* Under this cluster's id, another cluster's archives would push its own out of the retention. */ -}}
  {{- if $entry.kubeconfigSecret }}{{ $_ := set $backup "clusterId" "" }}{{ end -}}
  {{- range $key, $value := $entry }}{{ $_ := set $backup $key $value }}{{ end -}}
  {{- $_ := set $backup "name" (include "kubestow.shorten" (list $fullname $entry.name | compact | join "-")) -}}
  {{- $_ := set $backup "metricsJob" (printf "%s.%s" $.Release.Namespace $backup.name) -}}
  {{- $all = append $all $backup -}}
{{- end -}}
{{- toJson (.Values.cronJob.enabled | ternary $all list) -}}
{{- end }}

{{/* The rules of a set, as YAML with the keys `backup` and `preserve`. Takes (list $ set); no set is the custom one. */}}
{{- define "kubestow.rolesOf" -}}
{{- $files := (first .).Files -}}
{{- $set := last . | default "" -}}
{{- $file := printf "roles/%s.yaml" ($set | default "custom") -}}
{{- if and $set (not (contains "@" $set)) -}}
  {{- $file = printf "roles/%s@%d.yaml" $set (len ($files.Glob (printf "roles/%s@*.yaml" $set))) -}}
{{- end -}}
{{- $known := list -}}
{{- range $path, $_ := $files.Glob "roles/*@*.yaml" }}{{ $known = append $known (base $path | trimSuffix ".yaml") }}{{ end -}}
{{- $files.Get $file | required (printf "%s is not a built-in set; use customSet, or one of %s" $set (join ", " $known)) -}}
{{- end }}

{{/* What a backup may do, as a JSON list. Takes (list $ backup). */}}
{{- define "kubestow.backupRules" -}}
{{- $root := first . -}}
{{- $rules := $root.Values.rbac.rules | default (include "kubestow.rolesOf" (list $root (last .).set) | fromYaml).backup -}}
{{- if (last .).snapshotVolumes }}{{ $rules = concat $rules ($root.Files.Get "roles/snapshots.yaml" | fromYaml).backup }}{{ end -}}
{{- toJson $rules -}}
{{- end }}

{{- define "kubestow.recipients" -}}
{{- $given := .Values.recipients -}}
{{- kindIs "string" $given | ternary (list $given) $given | compact | toJson -}}
{{- end }}

{{- define "kubestow.customSet" -}}
{{- $given := .Values.customSet | default "" -}}
{{- kindIs "string" $given | ternary $given (toPrettyJson $given) | trimPrefix "\ufeff" -}}
{{- end }}

{{/* Named after the set, because the label of the metrics comes from the file's name. */}}
{{- define "kubestow.customSetFile" -}}
{{- if not .Values.customSet }}{{ fail "give set (a built-in set's name) or customSet" }}{{ end -}}
{{- $document := include "kubestow.customSet" . | fromYaml -}}
{{- $name := kindIs "map" $document.metadata | ternary $document.metadata dict | dig "name" "" | toString -}}
{{- if not (and (eq (toString $document.kind) "ResourceSet") (regexMatch "^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$" $name)) -}}
  {{- fail "customSet must hold a ResourceSet with a name, not a path to one; use --set-file, and `kubestow sets lint`" -}}
{{- end -}}
{{- $name }}.yaml
{{- end }}
