# A volume on the node, and a pod that puts both models on it.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: $NAMESPACE
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Mi}
  hostPath: {path: /var/lib/modelwright-e2e/$NAMESPACE, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: models
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ""
  volumeName: $NAMESPACE
  resources:
    requests: {storage: 1Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: fill
spec:
  restartPolicy: OnFailure
  securityContext: {runAsUser: 0}
  containers:
  - name: v1
    image: image://initializer
    args: [http://models.model-store/v1/model.json, /models/v1]
    volumeMounts: [{name: models, mountPath: /models}]
  - name: v2
    image: image://initializer
    args: [http://models.model-store/v2/model.json, /models/v2]
    volumeMounts: [{name: models, mountPath: /models}]
  volumes:
  - name: models
    persistentVolumeClaim: {claimName: models}
