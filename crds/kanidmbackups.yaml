apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kanidmbackups.kanidm-restore.dev
spec:
  group: kanidm-restore.dev
  names:
    kind: KanidmBackup
    plural: kanidmbackups
    shortNames:
    - kdb
    singular: kanidmbackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.backup.entries
      name: Entries
      type: integer
    - jsonPath: .status.backup.bytes
      name: Bytes
      priority: 1
      type: integer
    - jsonPath: .status.backup.name
      name: Backup
      priority: 1
      type: string
    - jsonPath: .status.deadline
      name: Deadline
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Takes one backup of a Kanidm, restores and verifies it, and stores it. Deleting
          it deletes no file.
        properties:
          spec:
            description: >-
              What to back up, and where to. Only `jobs` and `timeout` can be edited
              afterwards.
            properties:
              destination:
                description: Where the file goes. Set exactly one field.
                properties:
                  download:
                    description: The machine that runs `kubectl kanidm-restore backup --file`, which sets this.
                    properties:
                      tokenSha256:
                        description: The SHA-256 of the one-time token that the plugin holds.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                    required:
                    - tokenSha256
                    type: object
                  local:
                    description: The primary's own volume, where source.local finds it.
                    type: object
                  persistentVolumeClaim:
                    description: Another PVC in this namespace.
                    properties:
                      claimName:
                        description: The PVC. It is mounted on the primary's node.
                        maxLength: 253
                        minLength: 1
                        type: string
                      path:
                        description: "The folder on that PVC, which is made if it is missing. Default: the top folder."
                        maxLength: 1024
                        type: string
                    required:
                    - claimName
                    type: object
                  s3:
                    description: An S3 bucket.
                    properties:
                      before:
                        description: "Refused: it is for a source."
                        format: date-time
                        type: string
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        minLength: 1
                        type: string
                      caConfigMapRef:
                        description: A ConfigMap key (default ca.crt) with the PEM certificates of a private CA.
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of an object in this namespace.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      caSecretRef:
                        description: A Secret key (default ca.crt) with the PEM certificates of a private CA.
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of an object in this namespace.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      credentialsSecretRef:
                        description: "A Secret with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN. Default: workload identity."
                        properties:
                          name:
                            description: The name of an object in this namespace.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      encryptionKeySecretRef:
                        description: "Refused: it is for a source."
                        properties:
                          key:
                            description: The key in its data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of an object in this namespace.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      endpoint:
                        description: "The server's URL, such as https://s3.example.com. Default: AWS."
                        maxLength: 1024
                        type: string
                      forcePathStyle:
                        description: "Put the bucket in the URL's path, not its host name. Default: true when an endpoint is set."
                        type: boolean
                      path:
                        description: "The prefix that the file is stored under. Default: none."
                        maxLength: 1024
                        type: string
                      region:
                        description: "The bucket's region. Default: us-east-1."
                        maxLength: 64
                        type: string
                      serverSideEncryption:
                        description: >-
                          Have the server encrypt each upload, as a bucket's policy may demand. Whoever
                          may read the bucket still can.
                        properties:
                          keyId:
                            description: "With aws:kms: the key's ID or ARN. Default: the bucket's or the account's key."
                            maxLength: 2048
                            minLength: 1
                            type: string
                          type:
                            description: AES256 or aws:kms.
                            enum:
                            - AES256
                            - aws:kms
                            type: string
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - message: "keyId needs type: aws:kms"
                          rule: "!has(self.keyId) || self.type == 'aws:kms'"
                      serviceAccountName:
                        description: "The service account whose workload identity may use the bucket. Default: the primary's."
                        maxLength: 253
                        minLength: 1
                        type: string
                      uploadChecksums:
                        description: "Default: true. Send a SHA-256 with each upload, as Object Lock requires. Set false for a server that refuses it."
                        type: boolean
                    required:
                    - bucket
                    type: object
                    x-kubernetes-validations:
                    - message: set caConfigMapRef or caSecretRef, not both
                      rule: "!(has(self.caConfigMapRef) && has(self.caSecretRef))"
                    - message: "before and encryptionKeySecretRef are for a source: to encrypt, set encryption.ageRecipients"
                      rule: "!has(self.before) && !has(self.encryptionKeySecretRef)"
                type: object
                x-kubernetes-validations:
                - message: set exactly one of local, persistentVolumeClaim, s3, download
                  rule: "[has(self.local), has(self.persistentVolumeClaim), has(self.s3), has(self.download)].exists_one(given, given)"
              encryption:
                description: Encrypt the file with age.
                properties:
                  ageRecipients:
                    description: >-
                      Public keys, such as age1…. The private key of any one of them decrypts the
                      file.
                    items:
                      maxLength: 2200
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                required:
                - ageRecipients
                type: object
                x-kubernetes-validations:
                - message: "ageRecipients holds a private key: give the public one, which age-keygen -y prints"
                  rule: self.ageRecipients.all(key, !key.contains('AGE-SECRET-KEY'))
              jobs:
                description: For the backup's Jobs, over the chart's `jobs`.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to each Job and pod, over those of the member's template.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to each Job and pod. The operator's own labels stay.
                    type: object
                  resources:
                    description: >-
                      For the operator's containers in a Job. The member's init containers get only
                      the amounts that they lack.
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: "Default: the member's. Restoring needs the memory that serving does."
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: "Default: next to none, or the least that the namespace admits. A seed Job has its member's."
                        type: object
                    type: object
                  skipInitContainers:
                    description: >-
                      The member's init containers that Jobs do not run, by name. The others run in
                      every Job, on the live volume.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 64
                    type: array
                type: object
              targetRef:
                description: The Kanidm, in this namespace.
                properties:
                  configPath:
                    description: "The path of server.toml in that container. Default: its -c argument, KANIDM_CONFIG, or /data/server.toml."
                    maxLength: 1024
                    type: string
                  container:
                    description: "The container that runs kanidmd. Default: the only one, or the one that is named for it or runs it."
                    maxLength: 63
                    type: string
                  kind:
                    description: "Kanidm, StatefulSet or Deployment. Default: the first of these that has that name."
                    enum:
                    - StatefulSet
                    - Kanidm
                    - Deployment
                    type: string
                  name:
                    description: The name of a Kaniop Kanidm, a StatefulSet or a Deployment.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  uid:
                    description: If set, a target with any other UID is refused.
                    maxLength: 64
                    type: string
                  volume:
                    description: "The pod volume, or volumeClaimTemplate, that holds the database. Default: the one that holds db_path."
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
              timeout:
                description: "How long it may take, waits and retries included. Default: 1h."
                maxLength: 24
                minLength: 2
                pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                type: string
              unencrypted:
                description: >-
                  Store it in a bucket without encryption. Whoever can read it there has every
                  password hash and signing key.
                type: boolean
            required:
            - destination
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: "targetRef cannot be changed: make a new KanidmBackup"
              rule: "has(self.targetRef) ? has(oldSelf.targetRef) && self.targetRef == oldSelf.targetRef : !has(oldSelf.targetRef)"
            - message: "destination cannot be changed: make a new KanidmBackup"
              rule: "has(self.destination) ? has(oldSelf.destination) && self.destination == oldSelf.destination : !has(oldSelf.destination)"
            - message: "encryption cannot be changed: make a new KanidmBackup"
              rule: "has(self.encryption) ? has(oldSelf.encryption) && self.encryption == oldSelf.encryption : !has(oldSelf.encryption)"
            - message: "a backup holds every password hash and signing key, so a bucket needs encryption.ageRecipients, or unencrypted: true"
              rule: "!has(self.destination) || !has(self.destination.s3) || has(self.encryption) || self.?unencrypted.orValue(false)"
          status:
            default:
              observedGeneration: 0
              phase: Pending
            description: How far the backup has come, and what it stored.
            properties:
              backup:
                description: The file that was stored.
                properties:
                  bytes:
                    description: Its size as stored.
                    format: int64
                    type: integer
                  domain:
                    description: The Kanidm domain that it belongs to.
                    type: string
                  entries:
                    description: How many entries it holds, built-in ones included.
                    minimum: 0.0
                    type: integer
                  line:
                    description: The line of backups that it belongs to.
                    type: string
                  live:
                    additionalProperties:
                      format: uint32
                      minimum: 0.0
                      type: integer
                    description: How many entries of each kind it holds, without built-in and deleted ones.
                    type: object
                  name:
                    description: What to give as `fileName` or `path` to restore it.
                    type: string
                  sha256:
                    description: Its SHA-256 as stored.
                    type: string
                  takenAt:
                    description: The moment of the database that it holds.
                    type: string
                  verified:
                    description: Whether it was restored, and the result passed verification.
                    type: boolean
                  version:
                    description: The Kanidm series that wrote it, such as 1.10.
                    type: string
                required:
                - bytes
                - domain
                - entries
                - name
                - sha256
                - takenAt
                - verified
                - version
                type: object
              checkpoint:
                description: The operator's own notes, until its Jobs are gone. Not for editing.
                type: string
              completionTime:
                description: When it completed or failed.
                type: string
              conditions:
                description: Ready, Reconciling and Stalled.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              deadline:
                description: When it gives up. Edit spec.timeout to move it.
                type: string
              lacks:
                description: >-
                  Secondaries that had writes which the primary had yet to pull, and which the
                  file therefore lacks.
                items:
                  properties:
                    member:
                      description: The secondary's pod.
                      type: string
                    since:
                      description: When the oldest of them was made.
                      type: string
                  required:
                  - member
                  - since
                  type: object
                type: array
              message:
                description: What is happening, and what to do about it.
                type: string
              namesakes:
                description: >-
                  What earlier KanidmBackups of this name stored there. With any, a backupRef to
                  this one is ambiguous.
                items:
                  properties:
                    bytes:
                      description: Its size as stored.
                      format: int64
                      type: integer
                    domainUuid:
                      description: Tells installations apart. A clone keeps it.
                      type: string
                    journalUntil:
                      description: "In a listing: where the live database is lost, a restore of it goes on to this time, with the journal beside it."
                      type: string
                    line:
                      description: The line of backups that it belongs to, if that can be told.
                      type: string
                    liveEntries:
                      description: >-
                        How many entries it holds, without built-in and deleted ones. Known of ours,
                        and of each line's newest.
                      minimum: 0.0
                      type: integer
                    name:
                      description: What to give as `fileName` or `path` to choose it.
                      type: string
                    onlyByName:
                      description: It is never taken as the newest, as a safety backup is not.
                      type: boolean
                    ownLine:
                      description: It is of the target's own line.
                      type: boolean
                    takenAt:
                      description: When it was taken.
                      type: string
                  required:
                  - bytes
                  - name
                  - takenAt
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              phase:
                default: Pending
                description: Pending, Running, Completed or Failed.
                enum:
                - Pending
                - Running
                - Completed
                - Failed
                type: string
              pinned:
                description: >-
                  The schedule's backups that retention keeps, because they are the last from
                  before a large loss.
                items:
                  description: The last backup from before a large loss, which retention keeps for a while.
                  properties:
                    backup:
                      description: The file.
                      type: string
                    kind:
                      description: The kind of entry that was lost, such as person.
                      type: string
                    lost:
                      description: How many of them were lost.
                      minimum: 0.0
                      type: integer
                    noticedAt:
                      description: When the first backup without them was taken.
                      type: string
                    of:
                      description: How many the file has.
                      minimum: 0.0
                      type: integer
                    until:
                      description: When the rules apply to the file again.
                      type: string
                  required:
                  - backup
                  - kind
                  - lost
                  - noticedAt
                  - of
                  - until
                  type: object
                type: array
              reason:
                description: Why it is there, in one word that the troubleshooting page explains.
                type: string
              retentionError:
                description: Why retention has not deleted all that it should.
                type: string
              startTime:
                description: When the operator took it up.
                type: string
              verifiedBy:
                description: >-
                  Who checked the restored file. KanidmAndOperator, or Operator where Kanidm's
                  own check cannot run, as in 1.11.
                enum:
                - KanidmAndOperator
                - Operator
                type: string
              warnings:
                description: What did not stop the backup but is worth knowing.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: KanidmBackup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
