# Keys that a cluster has made for itself, and without which its data cannot be read.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  neverPrune:
    - &sealing
      resources: [secrets.]
      except:
        - except: [{ labels: sealedsecrets.bitnami.com/sealed-secrets-key }, { names: [sealed-secrets-key] }]
      why: Nothing else opens the SealedSecrets that were sealed with it

  neverReplace:
    - match: *sealing
      paths: ['data["tls.key"]']
      why: Only that opens what was sealed with it; copy the target's Secret to another name, delete it, and run this again
