apiVersion: v2
name: kanidm-restore-operator
description: Backs up Kanidm, and restores it with one short outage
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [kanidm, restore, backup, operator]
annotations:
  artifacthub.io/license: Apache-2.0
  artifacthub.io/operator: "true"
