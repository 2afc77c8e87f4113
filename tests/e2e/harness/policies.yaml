# Lets a test keep a restore in one phase, without a hook in the operator: the API server refuses
# any status that would leave the phase that the annotation names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: stay-in-phase}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [kanidm-restore.dev], apiVersions: ["*"], operations: [UPDATE], resources: [kanidmrestores/status]}
  variables:
    - name: phase
      expression: oldObject.metadata.?annotations[?'e2e.test/stay-in'].orValue('none')
  validations:
    - expression: oldObject.?status.?phase.orValue('') != variables.phase || object.status.phase == variables.phase
      message: the test keeps this restore in its phase
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: stay-in-phase}
spec: {policyName: stay-in-phase, validationActions: [Deny]}
---
# Lets a test stop a restore at one exact status: once that is stored, the API server refuses any other.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: freeze-status}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [kanidm-restore.dev], apiVersions: ["*"], operations: [UPDATE], resources: [kanidmrestores/status]}
  variables:
    - name: point
      expression: oldObject.metadata.?annotations[?'e2e.test/freeze-at'].orValue('^never')
    - name: stored
      expression: oldObject.?status.?phase.orValue('') + ' ' + oldObject.?status.?checkpoint.orValue('')
  validations:
    - expression: "!variables.stored.matches(variables.point)"
      message: the test has frozen this status with e2e.test/freeze-at
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: freeze-status}
spec: {policyName: freeze-status, validationActions: [Deny]}
---
# Does what a service mesh does: gives every Job's pod a container that never ends.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: inject-sidecar}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {e2e.test/inject-sidecar: "true"}
    objectSelector:
      matchExpressions: [{key: job-name, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "add", path: "/spec/containers/0",
            value: Object.spec.containers{name: "mesh", image: "localhost/pause:local"}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: inject-sidecar}
spec: {policyName: inject-sidecar}
---
# Admits a Job's pod in a dry run, and refuses it when the Job controller makes it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse-real-pod}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {e2e.test/refuse-real-pod: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: request.dryRun
      message: the test refuses this pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse-real-pod}
spec: {policyName: refuse-real-pod, validationActions: [Deny]}
---
# Refuses the pods of the one task that a namespace's label names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse-task}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: e2e.test/refuse-task, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: >-
        object.metadata.?labels[?'kanidm-restore.dev/task'].orValue('') !=
        namespaceObject.metadata.labels['e2e.test/refuse-task']
      message: the test refuses this task
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse-task}
spec: {policyName: refuse-task, validationActions: [Deny]}
