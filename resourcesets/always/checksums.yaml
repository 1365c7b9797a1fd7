# Checksums by which a controller notices that an object has changed. A restore that rewrites the object updates them.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  checksums:
    - match: { resources: [secrets.] }
      path: metadata.annotations["reconcile.external-secrets.io/data-hash"]
      of: [data]
      # md5 until External Secrets 0.16.
      algorithms: &algorithms [sha3-224, md5]
      why: External Secrets would take the rewrite for tampering, and generate new values
    - match: { resources: ["{external,push}secrets.external-secrets.io"] }
      path: status.syncedResourceVersion
      of: [metadata.annotations, metadata.labels]
      format: "{annotations:%v labels:%v}"
      algorithms: *algorithms
      why: External Secrets would take the rewrite for a request to refresh, and generate new values
