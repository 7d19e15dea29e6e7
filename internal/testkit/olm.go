package testkit

import "strings"

// OLM returns install manifests with the shape of an OLM release's. They name no opm image.
func OLM(version string) string { return strings.ReplaceAll(olmManifests, "VERSION", version) }

const olmManifests = `apiVersion: v1
kind: Namespace
metadata:
  name: olm
---
# The operator that unpacks bundles.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog-operator
  namespace: olm
spec:
  template:
    spec:
      securityContext: {runAsNonRoot: true}
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: catalog-operator
          image: quay.io/operator-framework/olm:VERSION
          command: [/bin/catalog]
          args:
          - '--namespace'
          - olm # global catalogs
          - --configmapServerImage=quay.io/operator-framework/configmap-operator-registry:latest
          - --util-image
          -  quay.io/operator-framework/olm:VERSION
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: packageserver
  namespace: olm
  labels:
    olm.version: VERSION
spec:
  install:
    spec:
      deployments:
      - name: packageserver
        spec:
          template:
            spec:
              containers:
              - name: packageserver
                image: quay.io/operator-framework/olm:VERSION
                command:
                - /bin/package-server
                - --global-namespace
                - "olm"
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: community
  namespace: olm
spec:
  sourceType: grpc
  image: quay.io/operatorhubio/catalog:latest
`
