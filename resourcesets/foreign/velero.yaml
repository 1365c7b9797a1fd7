# How a Velero archive is restored. Only the references and restore rules are used.
apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: velero
spec:
  description: An archive of Velero
  # It may hold anything, so every known link and hold applies.
  borrows: [cluster]
  restore:
    skip:
      - resources:
          - "{backups,restores,backuprepositories,resticrepositories}.velero.io"
          - "{podvolumebackups,podvolumerestores,datauploads,datadownloads}.velero.io"
          - "{deletebackuprequests,downloadrequests,serverstatusrequests}.velero.io"
        why: It records Velero's work in the source cluster, and Velero in the target would act on it
