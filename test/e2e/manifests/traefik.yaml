# One pod serves Ingresses, HTTPRoutes and Knative's routes.
apiVersion: v1
kind: Namespace
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: e2e-traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: traefik}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik, namespace: traefik}
spec:
  selector:
    matchLabels: {app: traefik}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      containers:
      - name: traefik
        image: image://traefik
        args:
        - --global.checknewversion=false
        - --global.sendanonymoususage=false
        - --entrypoints.web.address=:8000
        - --entrypoints.private.address=:8001
        - --providers.providersthrottleduration=100ms
        # Routes count as admitted once they have an address, whichever it is.
        - --providers.kubernetesingress.ingressendpoint.ip=127.0.0.1
        - --providers.kubernetesgateway.statusaddress.ip=127.0.0.1
        - --experimental.knative
        - --providers.knative.publicentrypoints=web
        - --providers.knative.publicservice.name=public
        - --providers.knative.publicservice.namespace=traefik
        - --providers.knative.privateentrypoints=private
        - --providers.knative.privateservice.name=private
        - --providers.knative.privateservice.namespace=traefik
        readinessProbe:
          tcpSocket: {port: 8000}
          periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata: {name: public, namespace: traefik}
spec:
  selector: {app: traefik}
  ports: [{port: 80, targetPort: 8000}]
---
apiVersion: v1
kind: Service
metadata: {name: private, namespace: traefik}
spec:
  selector: {app: traefik}
  ports: [{port: 80, targetPort: 8001}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: traefik}
spec:
  gatewayClassName: traefik
  listeners:
  - name: web
    port: 8000
    protocol: HTTP
    allowedRoutes:
      namespaces: {from: All}
