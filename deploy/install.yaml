# The chart with its default values, written by scripts/generate.
# Put your image in place of kanidm-restore-operator:<version>, in both places.
apiVersion: v1
kind: Namespace
metadata:
  name: kanidm-restore
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kanidm-restore-operator
  namespace: "kanidm-restore"
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
  name: kanidmrestores.kanidm-restore.dev
spec:
  group: kanidm-restore.dev
  names:
    kind: KanidmRestore
    plural: kanidmrestores
    shortNames:
    - kdr
    singular: kanidmrestore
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
    - jsonPath: .status.data
      name: Data
      priority: 1
      type: string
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
        description: Puts a Kanidm back to a backup, once. Delete it to cancel.
        properties:
          spec:
            description: What to restore, and from where. Only `approved`, `cleanup`,
              `jobs` and `timeouts` can be edited afterwards.
            properties:
              ageIdentitySecretRef:
                description: A Secret key (default identity) with the age private
                  keys that decrypt the backup, as age-keygen writes them.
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
              ageIdentityTransfer:
                description: 'In place of that Secret: the plugin decrypts each file''s
                  key, with the file of its --identity. It sets this.'
                properties:
                  tokenSha256:
                    description: The SHA-256 of the one-time token that the plugin
                      holds.
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    type: string
                required:
                - tokenSha256
                type: object
              allow:
                description: 'Refusals to go past, by reason: ExternalPeers, FailedVerify,
                  LostIdentity, UnreplicatedWrites.'
                items:
                  enum:
                  - ExternalPeers
                  - FailedVerify
                  - LostIdentity
                  - UnreplicatedWrites
                  type: string
                maxItems: 8
                type: array
              approval:
                description: 'Automatic (default), or Manual: wait after Staging,
                  with the reason AwaitingApproval, until approved is set.'
                enum:
                - Automatic
                - Manual
                type: string
              approved:
                description: 'With approval Manual: go on. Editable.'
                type: boolean
              attributes:
                description: 'With only or revert: change these attributes, such as
                  displayname or member, and no others. Naming a credential or a lock
                  asks for the old one.'
                items:
                  maxLength: 100
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              backupImage:
                description: A Kanidm image of the series before the target's, to
                  read a backup that this series wrote. The target's own image then
                  migrates the data.
                maxLength: 1024
                minLength: 1
                type: string
              cleanup:
                description: What happens to the secondaries' stale volumes. Editable
                  while the restore runs.
                properties:
                  releaseFinishedPods:
                    description: Delete Succeeded and Failed pods that use a stale
                      PVC. Running pods and owners are never deleted.
                    type: boolean
                  removeFinalizers:
                    description: Finalizers to remove from the PVCs that this restore
                      deleted.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 32
                    type: array
                  volumes:
                    description: Delete (default) deletes the PVCs. Retain does too,
                      but keeps and labels their volumes. Reuse keeps the PVCs and
                      rebuilds in place.
                    enum:
                    - Delete
                    - Retain
                    - Reuse
                    type: string
                type: object
              diff:
                description: 'With dryRun: skip the preflight, and report every change
                  for `kubectl kanidm-restore diff`, which sets this.'
                type: boolean
              diffRecipient:
                description: 'With diff or log: encrypt status.diff for this age public
                  key. The plugin sets one that it makes for the occasion.'
                maxLength: 100
                type: string
              download:
                description: 'With listBackups or diff: send the chosen backup, the
                  log or the diff to the plugin, which sets this.'
                properties:
                  tokenSha256:
                    description: The SHA-256 of the one-time token that the plugin
                      holds.
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    type: string
                required:
                - tokenSha256
                type: object
              dryRun:
                description: Restore, verify and boot the backup beside the live database,
                  report what would change, and stop there.
                type: boolean
              except:
                description: People, service accounts, groups and OAuth2 clients that
                  stay as they are now, present or absent, and in the groups that
                  they are in now. By name, UUID or pattern.
                items:
                  maxLength: 200
                  minLength: 1
                  type: string
                maxItems: 250
                type: array
              growVolume:
                description: Expand the primary's PVC if the staged database would
                  not fit.
                type: boolean
              history:
                description: 'With listBackups: report in status.history what became
                  of the entry of this name or UUID.'
                maxLength: 200
                minLength: 1
                type: string
              jobs:
                description: For the restore's Jobs and placeholder pods, over the
                  chart's `jobs`. Editable while the restore runs.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to each Job and pod, over those of the member's
                      template.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to each Job and pod. The operator's own labels
                      stay.
                    type: object
                  resources:
                    description: For the operator's containers in a Job. The member's
                      init containers get only the amounts that they lack.
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: 'Default: the member''s. Restoring needs the
                          memory that serving does.'
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: 'Default: next to none, or the least that the
                          namespace admits. A seed Job has its member''s.'
                        type: object
                    type: object
                  skipInitContainers:
                    description: The member's init containers that Jobs do not run,
                      by name. The others run in every Job, on the live volume.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 64
                    type: array
                type: object
              keepCredentials:
                description: 'Default: true. Passwords, keys, tokens, sessions and
                  locks stay as they are today. With false they are the backup''s,
                  so what was revoked since works again.'
                type: boolean
              keepPrevious:
                description: 'How many replaced databases to keep on a volume, for
                  source.previous. Default: 2, and while there is room, any that is
                  under a week old or may be the only copy of some writes.'
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              listBackups:
                description: 'With dryRun: only list the source''s backups, in status.available.'
                type: boolean
              log:
                description: 'With listBackups: report every change in status.diff,
                  for `kubectl kanidm-restore log`, which sets this. only, except
                  and attributes narrow it.'
                properties:
                  privileged:
                    description: Only gains of privilege, and new credentials of privileged
                      accounts.
                    type: boolean
                  unfolded:
                    description: List each change of a bulk change.
                    type: boolean
                  window:
                    description: Its fields are those of revert.
                    properties:
                      changes:
                        description: The changes with these IDs, as `kubectl kanidm-restore
                          log` shows them.
                        items:
                          maxLength: 32
                          minLength: 1
                          type: string
                        maxItems: 1000
                        type: array
                      since:
                        description: The changes from this time on (RFC 3339).
                        format: date-time
                        maxLength: 40
                        type: string
                      until:
                        description: 'The changes up to this time (RFC 3339). Default:
                          now.'
                        format: date-time
                        maxLength: 40
                        type: string
                    type: object
                type: object
              maxAge:
                description: Refuse a backup that is older than this, such as 26h.
                  With the journal, the moment that is restored counts.
                maxLength: 24
                minLength: 2
                pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                type: string
              only:
                description: Restore these entries and no others. Every other write
                  since the backup stays.
                properties:
                  deleted:
                    description: All that the backup has and the live data lacks.
                    type: boolean
                  names:
                    description: People, service accounts, groups and OAuth2 clients,
                      by name, UUID or a pattern such as team-*.
                    items:
                      maxLength: 200
                      minLength: 1
                      type: string
                    maxItems: 250
                    type: array
                type: object
              restoreImage:
                description: If set, the restore is refused unless the primary runs
                  exactly this image.
                maxLength: 1024
                type: string
              revert:
                description: Take back the changes of this time, or with these IDs,
                  and no others. The source is where the backups are. only, except
                  and attributes narrow it.
                properties:
                  changes:
                    description: The changes with these IDs, as `kubectl kanidm-restore
                      log` shows them.
                    items:
                      maxLength: 32
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  since:
                    description: The changes from this time on (RFC 3339).
                    format: date-time
                    maxLength: 40
                    type: string
                  until:
                    description: 'The changes up to this time (RFC 3339). Default:
                      now.'
                    format: date-time
                    maxLength: 40
                    type: string
                type: object
              safetyBackup:
                description: 'With a destination: also back the live data up to there,
                  before anything stops. Kaniop''s fields are accepted and ignored.'
                properties:
                  destination:
                    properties:
                      local:
                        description: The primary's own volume, where source.local
                          finds it.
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
                            description: 'The folder on that PVC, which is made if
                              it is missing. Default: the top folder.'
                            maxLength: 1024
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: An S3 bucket.
                        properties:
                          before:
                            description: 'Refused: it is for a source.'
                            format: date-time
                            type: string
                          bucket:
                            description: The bucket's name.
                            maxLength: 255
                            minLength: 1
                            type: string
                          caConfigMapRef:
                            description: A ConfigMap key (default ca.crt) with the
                              PEM certificates of a private CA.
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
                            description: A Secret key (default ca.crt) with the PEM
                              certificates of a private CA.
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
                            description: 'A Secret with the keys AWS_ACCESS_KEY_ID,
                              AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN.
                              Default: workload identity.'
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
                            description: 'Refused: it is for a source.'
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
                            description: 'The server''s URL, such as https://s3.example.com.
                              Default: AWS.'
                            maxLength: 1024
                            type: string
                          forcePathStyle:
                            description: 'Put the bucket in the URL''s path, not its
                              host name. Default: true when an endpoint is set.'
                            type: boolean
                          path:
                            description: 'The prefix that the file is stored under.
                              Default: none.'
                            maxLength: 1024
                            type: string
                          region:
                            description: 'The bucket''s region. Default: us-east-1.'
                            maxLength: 64
                            type: string
                          serverSideEncryption:
                            description: Have the server encrypt each upload, as a
                              bucket's policy may demand. Whoever may read the bucket
                              still can.
                            properties:
                              keyId:
                                description: 'With aws:kms: the key''s ID or ARN.
                                  Default: the bucket''s or the account''s key.'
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
                            - message: 'keyId needs type: aws:kms'
                              rule: '!has(self.keyId) || self.type == ''aws:kms'''
                          serviceAccountName:
                            description: 'The service account whose workload identity
                              may use the bucket. Default: the primary''s.'
                            maxLength: 253
                            minLength: 1
                            type: string
                          uploadChecksums:
                            description: 'Default: true. Send a SHA-256 with each
                              upload, as Object Lock requires. Set false for a server
                              that refuses it.'
                            type: boolean
                        required:
                        - bucket
                        type: object
                        x-kubernetes-validations:
                        - message: set caConfigMapRef or caSecretRef, not both
                          rule: '!(has(self.caConfigMapRef) && has(self.caSecretRef))'
                        - message: 'before and encryptionKeySecretRef are for a source:
                            to encrypt, set encryption.ageRecipients'
                          rule: '!has(self.before) && !has(self.encryptionKeySecretRef)'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of local, persistentVolumeClaim, s3
                      rule: '[has(self.local), has(self.persistentVolumeClaim), has(self.s3)].exists_one(given,
                        given)'
                  encryption:
                    description: Encrypt the file with age.
                    properties:
                      ageRecipients:
                        description: Public keys, such as age1…. The private key of
                          any one of them decrypts the file.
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
                    - message: 'ageRecipients holds a private key: give the public
                        one, which age-keygen -y prints'
                      rule: self.ageRecipients.all(key, !key.contains('AGE-SECRET-KEY'))
                  unencrypted:
                    description: Store it in a bucket without encryption. Whoever
                      can read it there has every password hash and signing key.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: 'a backup holds every password hash and signing key, so
                    a bucket needs encryption.ageRecipients, or unencrypted: true'
                  rule: '!has(self.destination) || !has(self.destination.s3) || has(self.encryption)
                    || self.?unencrypted.orValue(false)'
              sha256:
                description: The SHA-256 that the backup file must have, in hex.
                maxLength: 64
                pattern: ^[0-9a-fA-F]{64}$
                type: string
              source:
                description: Where the data comes from. Set exactly one field, and
                  at if you want a moment of the journal.
                properties:
                  at:
                    description: Restore this moment (RFC 3339), from the backup before
                      it and the journal.
                    format: date-time
                    type: string
                  backupRef:
                    description: A KanidmBackup in this namespace.
                    properties:
                      apiGroup:
                        description: 'kanidm-restore.dev or kaniop.rs. Default: Kaniop''s
                          backup of that name if there is one, else ours.'
                        enum:
                        - kanidm-restore.dev
                        - kaniop.rs
                        type: string
                      name:
                        description: The name of an object in this namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  local:
                    description: A backup on the primary's own volume.
                    properties:
                      before:
                        description: When no file is named, take the newest backup
                          from before this time (RFC 3339).
                        format: date-time
                        type: string
                      fileName:
                        description: 'The name of a backup or of a copy of the database,
                          looked for in the server''s backup folders, or its path
                          on the volume. Default: the newest backup.'
                        maxLength: 1024
                        minLength: 1
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set fileName or before, not both
                      rule: '!(has(self.fileName) && has(self.before))'
                  persistentVolumeClaim:
                    description: A backup on another PVC in this namespace.
                    properties:
                      before:
                        description: When no file is named, take the newest backup
                          from before this time (RFC 3339).
                        format: date-time
                        type: string
                      claimName:
                        description: The PVC that holds the backup. It is mounted
                          read-only, on the primary's node.
                        maxLength: 253
                        minLength: 1
                        type: string
                      path:
                        description: 'A backup or a copy of the database on that PVC,
                          or a folder to take the newest backup from. Default: the
                          top folder.'
                        maxLength: 1024
                        type: string
                    required:
                    - claimName
                    type: object
                  previous:
                    description: 'Undo: the database that an earlier restore replaced.'
                    properties:
                      restoreName:
                        description: 'The restore to undo. Default: the last one.'
                        maxLength: 253
                        minLength: 1
                        type: string
                    type: object
                  primary:
                    description: Keep the primary's data and rebuild the secondaries
                      from it, with no outage.
                    type: object
                  s3:
                    description: A backup, or a Kaniop backup repository, in an S3
                      bucket.
                    properties:
                      before:
                        description: When no object is named, take the newest backup
                          from before this time (RFC 3339).
                        format: date-time
                        type: string
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        minLength: 1
                        type: string
                      caConfigMapRef:
                        description: A ConfigMap key (default ca.crt) with the PEM
                          certificates of a private CA.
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
                        description: A Secret key (default ca.crt) with the PEM certificates
                          of a private CA.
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
                        description: 'A Secret with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
                          and, if needed, AWS_SESSION_TOKEN. Default: workload identity.'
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
                        description: 'A Secret key (default encryption-key) with the
                          key of an encrypted Kaniop repository: 32 bytes, raw or
                          base64.'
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
                        description: 'The server''s URL, such as https://s3.example.com.
                          Default: AWS.'
                        maxLength: 1024
                        type: string
                      forcePathStyle:
                        description: 'Put the bucket in the URL''s path, not its host
                          name. Default: true when an endpoint is set.'
                        type: boolean
                      path:
                        description: 'An object, a Kaniop manifest.json, or a prefix
                          to take the newest backup from. Default: the whole bucket.'
                        maxLength: 1024
                        type: string
                      region:
                        description: 'The bucket''s region. Default: us-east-1.'
                        maxLength: 64
                        type: string
                      serverSideEncryption:
                        description: Have the server encrypt each upload, as a bucket's
                          policy may demand. Whoever may read the bucket still can.
                        properties:
                          keyId:
                            description: 'With aws:kms: the key''s ID or ARN. Default:
                              the bucket''s or the account''s key.'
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
                      serviceAccountName:
                        description: 'The service account whose workload identity
                          may use the bucket. Default: the primary''s.'
                        maxLength: 253
                        minLength: 1
                        type: string
                      uploadChecksums:
                        description: 'Default: true. Send a SHA-256 with each upload,
                          as Object Lock requires. Set false for a server that refuses
                          it.'
                        type: boolean
                    required:
                    - bucket
                    type: object
                    x-kubernetes-validations:
                    - message: set caConfigMapRef or caSecretRef, not both
                      rule: '!(has(self.caConfigMapRef) && has(self.caSecretRef))'
                  upload:
                    description: A file on the machine that runs `kubectl kanidm-restore
                      run --file`, which sets this.
                    properties:
                      tokenSha256:
                        description: The SHA-256 of the one-time token that the plugin
                          holds.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                    required:
                    - tokenSha256
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of local, persistentVolumeClaim, s3, backupRef,
                    previous, primary, upload
                  rule: '[has(self.local), has(self.persistentVolumeClaim), has(self.s3),
                    has(self.backupRef), has(self.previous), has(self.primary), has(self.upload)].exists_one(given,
                    given)'
                - message: set at or before, not both
                  rule: '!has(self.at) || !((has(self.local) && has(self.local.before))
                    || (has(self.persistentVolumeClaim) && has(self.persistentVolumeClaim.before))
                    || (has(self.s3) && has(self.s3.before)))'
                - message: at needs the journal, which lies beside the backups of
                    a local, persistentVolumeClaim, s3 or backupRef source
                  rule: '!has(self.at) || !(has(self.previous) || has(self.primary)
                    || has(self.upload))'
              targetRef:
                description: The Kanidm, in this namespace.
                properties:
                  configPath:
                    description: 'The path of server.toml in that container. Default:
                      its -c argument, KANIDM_CONFIG, or /data/server.toml.'
                    maxLength: 1024
                    type: string
                  container:
                    description: 'The container that runs kanidmd. Default: the only
                      one, or the one that is named for it or runs it.'
                    maxLength: 63
                    type: string
                  kind:
                    description: 'Kanidm, StatefulSet or Deployment. Default: the
                      first of these that has that name.'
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
                    description: 'The pod volume, or volumeClaimTemplate, that holds
                      the database. Default: the one that holds db_path.'
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
              timeouts:
                description: How long each step may take, such as 90s, 10m or 1h30m.
                  Editable while the restore runs.
                properties:
                  approval:
                    description: 'The wait for spec.approved. Default: 1h.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  quiescing:
                    description: 'Stopping and fencing the secondaries. Default: 5m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  replicaCleanup:
                    description: 'The secondaries'' old PVCs going, counted from the
                      start of RebuildingReplicas. Default: 10m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  replicaSync:
                    description: 'The secondaries pulling the data and turning ready,
                      counted from when the old PVCs are gone, or from the start of
                      Replicating. Default: 30m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  restoringPrimary:
                    description: 'Swapping the primary''s database. Default: 5m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  resuming:
                    description: 'Putting back what was suspended. Default: 5m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  rollingBack:
                    description: 'Putting the old cluster back, or cleaning up after
                      a dry run that failed. Default: 10m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  staging:
                    description: 'Validating, and again Staging. Default: 30m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  verifying:
                    description: 'The restored primary turning ready, after which
                      it is rolled back. Default: 5m.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                type: object
            required:
            - source
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: 'targetRef cannot be changed: make a new KanidmRestore'
              rule: self.targetRef == oldSelf.targetRef
            - message: 'source cannot be changed: make a new KanidmRestore'
              rule: self.source == oldSelf.source
            - message: 'sha256 cannot be changed: make a new KanidmRestore'
              rule: 'has(self.sha256) ? (has(oldSelf.sha256) ? self.sha256 == oldSelf.sha256
                : self.sha256 == '''') : (!has(oldSelf.sha256) || oldSelf.sha256 ==
                '''')'
            - message: 'maxAge cannot be changed: make a new KanidmRestore'
              rule: 'has(self.maxAge) ? (has(oldSelf.maxAge) ? self.maxAge == oldSelf.maxAge
                : self.maxAge == '''') : (!has(oldSelf.maxAge) || oldSelf.maxAge ==
                '''')'
            - message: 'restoreImage cannot be changed: make a new KanidmRestore'
              rule: 'has(self.restoreImage) ? (has(oldSelf.restoreImage) ? self.restoreImage
                == oldSelf.restoreImage : self.restoreImage == '''') : (!has(oldSelf.restoreImage)
                || oldSelf.restoreImage == '''')'
            - message: 'backupImage cannot be changed: make a new KanidmRestore'
              rule: 'has(self.backupImage) ? (has(oldSelf.backupImage) ? self.backupImage
                == oldSelf.backupImage : self.backupImage == '''') : (!has(oldSelf.backupImage)
                || oldSelf.backupImage == '''')'
            - message: 'except cannot be changed: make a new KanidmRestore'
              rule: 'has(self.except) ? (has(oldSelf.except) ? self.except == oldSelf.except
                : self.except == []) : (!has(oldSelf.except) || oldSelf.except ==
                [])'
            - message: 'attributes cannot be changed: make a new KanidmRestore'
              rule: 'has(self.attributes) ? (has(oldSelf.attributes) ? self.attributes
                == oldSelf.attributes : self.attributes == []) : (!has(oldSelf.attributes)
                || oldSelf.attributes == [])'
            - message: 'keepCredentials cannot be changed: make a new KanidmRestore'
              rule: 'has(self.keepCredentials) ? (has(oldSelf.keepCredentials) ? self.keepCredentials
                == oldSelf.keepCredentials : self.keepCredentials == true) : (!has(oldSelf.keepCredentials)
                || oldSelf.keepCredentials == true)'
            - message: 'approval cannot be changed: make a new KanidmRestore'
              rule: 'has(self.approval) ? (has(oldSelf.approval) ? self.approval ==
                oldSelf.approval : self.approval == ''Automatic'') : (!has(oldSelf.approval)
                || oldSelf.approval == ''Automatic'')'
            - message: 'history cannot be changed: make a new KanidmRestore'
              rule: 'has(self.history) ? (has(oldSelf.history) ? self.history == oldSelf.history
                : self.history == '''') : (!has(oldSelf.history) || oldSelf.history
                == '''')'
            - message: 'diff cannot be changed: make a new KanidmRestore'
              rule: 'has(self.diff) ? (has(oldSelf.diff) ? self.diff == oldSelf.diff
                : self.diff == false) : (!has(oldSelf.diff) || oldSelf.diff == false)'
            - message: 'diffRecipient cannot be changed: make a new KanidmRestore'
              rule: 'has(self.diffRecipient) ? (has(oldSelf.diffRecipient) ? self.diffRecipient
                == oldSelf.diffRecipient : self.diffRecipient == '''') : (!has(oldSelf.diffRecipient)
                || oldSelf.diffRecipient == '''')'
            - message: 'dryRun cannot be changed: make a new KanidmRestore'
              rule: 'has(self.dryRun) ? (has(oldSelf.dryRun) ? self.dryRun == oldSelf.dryRun
                : self.dryRun == false) : (!has(oldSelf.dryRun) || oldSelf.dryRun
                == false)'
            - message: 'listBackups cannot be changed: make a new KanidmRestore'
              rule: 'has(self.listBackups) ? (has(oldSelf.listBackups) ? self.listBackups
                == oldSelf.listBackups : self.listBackups == false) : (!has(oldSelf.listBackups)
                || oldSelf.listBackups == false)'
            - message: 'growVolume cannot be changed: make a new KanidmRestore'
              rule: 'has(self.growVolume) ? (has(oldSelf.growVolume) ? self.growVolume
                == oldSelf.growVolume : self.growVolume == false) : (!has(oldSelf.growVolume)
                || oldSelf.growVolume == false)'
            - message: 'keepPrevious cannot be changed: make a new KanidmRestore'
              rule: 'has(self.keepPrevious) ? (has(oldSelf.keepPrevious) ? self.keepPrevious
                == oldSelf.keepPrevious : self.keepPrevious == 2) : (!has(oldSelf.keepPrevious)
                || oldSelf.keepPrevious == 2)'
            - message: 'allow cannot be changed: make a new KanidmRestore'
              rule: 'has(self.allow) ? (has(oldSelf.allow) ? self.allow == oldSelf.allow
                : self.allow == []) : (!has(oldSelf.allow) || oldSelf.allow == [])'
            - message: 'ageIdentitySecretRef cannot be changed: make a new KanidmRestore'
              rule: 'has(self.ageIdentitySecretRef) ? has(oldSelf.ageIdentitySecretRef)
                && self.ageIdentitySecretRef == oldSelf.ageIdentitySecretRef : !has(oldSelf.ageIdentitySecretRef)'
            - message: 'ageIdentityTransfer cannot be changed: make a new KanidmRestore'
              rule: 'has(self.ageIdentityTransfer) ? has(oldSelf.ageIdentityTransfer)
                && self.ageIdentityTransfer == oldSelf.ageIdentityTransfer : !has(oldSelf.ageIdentityTransfer)'
            - message: 'download cannot be changed: make a new KanidmRestore'
              rule: 'has(self.download) ? has(oldSelf.download) && self.download ==
                oldSelf.download : !has(oldSelf.download)'
            - message: 'only cannot be changed: make a new KanidmRestore'
              rule: 'has(self.only) ? has(oldSelf.only) && self.only == oldSelf.only
                : !has(oldSelf.only)'
            - message: 'revert cannot be changed: make a new KanidmRestore'
              rule: 'has(self.revert) ? has(oldSelf.revert) && self.revert == oldSelf.revert
                : !has(oldSelf.revert)'
            - message: 'log cannot be changed: make a new KanidmRestore'
              rule: 'has(self.log) ? has(oldSelf.log) && self.log == oldSelf.log :
                !has(oldSelf.log)'
            - message: download needs listBackups or diff
              rule: '!has(self.download) || self.?listBackups.orValue(false) || self.?diff.orValue(false)'
            - message: history needs listBackups, and no download
              rule: '!has(self.history) || (self.?listBackups.orValue(false) && (has(self.log)
                || !has(self.download)))'
            - message: source.at goes with neither revert nor listBackups
              rule: '!has(self.source.at) || !(has(self.revert) || self.?listBackups.orValue(false))'
            - message: log needs listBackups
              rule: '!has(self.log) || self.?listBackups.orValue(false)'
            - message: revert needs since or changes
              rule: '!has(self.revert) || has(self.revert.since) || (has(self.revert.changes)
                && size(self.revert.changes) > 0)'
            - message: 'revert reads all of a source''s backups, of any series: it
                goes with none of source.previous, source.primary, listBackups, sha256,
                maxAge and backupImage'
              rule: '!has(self.revert) || !(has(self.source.previous) || has(self.source.primary)
                || self.?listBackups.orValue(false) || has(self.sha256) || has(self.maxAge)
                || has(self.backupImage))'
            - message: attributes needs only.names or revert. For every entry, give
                the name '*'
              rule: '!has(self.attributes) || size(self.attributes) == 0 || has(self.revert)
                || has(self.log) || (has(self.only) && has(self.only.names))'
            - message: diff needs dryRun, and goes with neither listBackups nor source.primary
              rule: '!self.?diff.orValue(false) || (self.?dryRun.orValue(false) &&
                !self.?listBackups.orValue(false) && !has(self.source.primary))'
            - message: 'only needs names, or deleted: true. For a whole restore, leave
                it out'
              rule: '!has(self.only) || self.only.?deleted.orValue(false) || (has(self.only.names)
                && size(self.only.names) > 0)'
            - message: only and except do not apply to source.primary, which changes
                no entry
              rule: '!has(self.source.primary) || !(has(self.only) || (has(self.except)
                && size(self.except) > 0))'
            - message: 'approved needs approval: Manual'
              rule: '!self.?approved.orValue(false) || (has(self.approval) && self.approval
                == ''Manual'')'
            - message: listBackups needs dryRun, and a local, persistentVolumeClaim,
                s3 or backupRef source
              rule: '!self.?listBackups.orValue(false) || (self.?dryRun.orValue(false)
                && (has(self.source.local) || has(self.source.persistentVolumeClaim)
                || has(self.source.s3) || has(self.source.backupRef)))'
            - message: sha256 and maxAge apply to a backup file, not to source.previous
                or source.primary
              rule: '!(has(self.sha256) || has(self.maxAge)) || !(has(self.source.previous)
                || has(self.source.primary))'
          status:
            default:
              observedGeneration: 0
              phase: Pending
            description: How far the restore has come, and what holds it up.
            properties:
              available:
                description: 'With listBackups: the source''s newest backups, newest
                  first. With AmbiguousBackup: those to choose among.'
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
                      description: 'In a listing: where the live database is lost,
                        a restore of it goes on to this time, with the journal beside
                        it.'
                      type: string
                    line:
                      description: The line of backups that it belongs to, if that
                        can be told.
                      type: string
                    liveEntries:
                      description: How many entries it holds, without built-in and
                        deleted ones. Known of ours, and of each line's newest.
                      minimum: 0
                      type: integer
                    name:
                      description: What to give as `fileName` or `path` to choose
                        it.
                      type: string
                    onlyByName:
                      description: It is never taken as the newest, as a safety backup
                        is not.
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
              backup:
                description: The backup that was chosen.
                properties:
                  domain:
                    description: The Kanidm domain that it belongs to.
                    type: string
                  entries:
                    description: How many entries it holds, built-in ones included.
                    minimum: 0
                    type: integer
                  journal:
                    description: The journal has brought the backup forward.
                    properties:
                      at:
                        description: The moment that is restored. Give it as source.at
                          to restore the same again.
                        type: string
                      segments:
                        description: How many segments were replayed.
                        minimum: 0
                        type: integer
                    required:
                    - at
                    - segments
                    type: object
                  name:
                    description: What to give as `fileName`, `path` or `restoreName`
                      to choose it again.
                    type: string
                  sha256:
                    description: The SHA-256 of the file as it is stored. In a Kaniop
                      repository, that of its manifest.
                    type: string
                  takenAt:
                    description: When it was taken.
                    type: string
                  version:
                    description: The Kanidm series that wrote it, such as 1.10.
                    type: string
                required:
                - domain
                - entries
                - name
                type: object
              blockers:
                description: PVCs that cannot be replaced yet. For a dry run, those
                  that would block a real one.
                items:
                  properties:
                    attachments:
                      description: VolumeAttachments that still tie its volume to
                        a node.
                      items:
                        type: string
                      type: array
                    claim:
                      description: The PVC that is stuck.
                      type: string
                    finalizers:
                      description: Its finalizers.
                      items:
                        type: string
                      type: array
                    message:
                      description: What blocks it, and the commands that would free
                        it, each on a line of its own.
                      type: string
                    pods:
                      description: The pods that reference it, up to 100.
                      items:
                        properties:
                          name:
                            description: The pod's name.
                            type: string
                          owner:
                            description: Its owner, as Kind/name.
                            type: string
                          phase:
                            description: The pod's phase.
                            enum:
                            - Pending
                            - Running
                            - Succeeded
                            - Failed
                            - Unknown
                            type: string
                          state:
                            description: Running, Finished, Terminating, StuckTerminating,
                              or Unscheduled (which blocks nothing).
                            enum:
                            - Running
                            - StuckTerminating
                            - Finished
                            - Terminating
                            - Unscheduled
                            type: string
                          topOwner:
                            description: The top of its chain of owners, when that
                              is another object.
                            type: string
                        required:
                        - name
                        - phase
                        - state
                        type: object
                      type: array
                  required:
                  - claim
                  - message
                  type: object
                type: array
              changes:
                description: What the restore does to the directory, compared with
                  the primary's live data. After the swap, what really went in.
                properties:
                  accounts:
                    description: People and service accounts.
                    properties:
                      modified:
                        description: Those that differ.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      removed:
                        description: Those that exist now and not in the backup.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      revived:
                        description: Those that exist in the backup and not now.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  conflicts:
                    description: Changes that a revert or an undo leaves as they are
                      today, each with the cause.
                    properties:
                      count:
                        default: 0
                        description: How many there are.
                        minimum: 0
                        type: integer
                      names:
                        description: The first 250, the privileged first. For entries
                          that are revived or modified, the first 10.
                        items:
                          type: string
                        type: array
                    type: object
                  droppedReferences:
                    description: References that are left out, because of an entry
                      that stays as it is or does not exist.
                    properties:
                      count:
                        default: 0
                        description: How many there are.
                        minimum: 0
                        type: integer
                      names:
                        description: The first 250, the privileged first. For entries
                          that are revived or modified, the first 10.
                        items:
                          type: string
                        type: array
                    type: object
                  groups:
                    description: Groups.
                    properties:
                      modified:
                        description: Those that differ.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      removed:
                        description: Those that exist now and not in the backup.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      revived:
                        description: Those that exist in the backup and not now.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  keptCredentials:
                    description: Credentials that were added since the backup, and
                      stay. After a break-in, the intruder's are among them.
                    properties:
                      count:
                        default: 0
                        description: How many there are.
                        minimum: 0
                        type: integer
                      names:
                        description: The first 250, the privileged first. For entries
                          that are revived or modified, the first 10.
                        items:
                          type: string
                        type: array
                    type: object
                  lost:
                    description: What the entries that stay lose of the changes since
                      the backup.
                    properties:
                      credentials:
                        description: Passwords, passkeys, keys and tokens that stop
                          working.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      memberships:
                        description: Group memberships that end, as "member in group".
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      oauth2Access:
                        description: Scope maps and claim maps that go.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      renames:
                        description: Entries that get an earlier name back, as "today's
                          to the backup's".
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      values:
                        description: Entries with other attributes that are overwritten,
                          as "entry (attributes)".
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  modified:
                    default: 0
                    description: How many differ, login bookkeeping aside.
                    minimum: 0
                    type: integer
                  oauth2Clients:
                    description: OAuth2 clients.
                    properties:
                      modified:
                        description: Those that differ.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      removed:
                        description: Those that exist now and not in the backup.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      revived:
                        description: Those that exist in the backup and not now.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  other:
                    description: Access controls, settings and all other entries.
                      The three counts leave them out.
                    properties:
                      modified:
                        description: Those that differ.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      removed:
                        description: Those that exist now and not in the backup.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      revived:
                        description: Those that exist in the backup and not now.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  removed:
                    default: 0
                    description: How many exist now and not in the backup.
                    minimum: 0
                    type: integer
                  revived:
                    default: 0
                    description: How many exist in the backup and not now.
                    minimum: 0
                    type: integer
                  security:
                    description: Access that the restore gives back, and that may
                      have been taken away on purpose.
                    properties:
                      accountsUnlocked:
                        description: Accounts that are expired or locked now and not
                          afterwards, or that expire later.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      credentialsRestored:
                        description: Accounts that get back a password, passkey, SSH
                          key, token, upstream link or recovery address that they
                          no longer have.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      managersRegained:
                        description: Entry managers that come back, as "manager of
                          entry".
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      membershipsRegained:
                        description: Group memberships that come back, as "member
                          in group".
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      oauth2AccessChanged:
                        description: Scope maps and claim maps that come back, and
                          OAuth2 clients' keys and settings that change.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      oauth2SecretsChanged:
                        description: OAuth2 clients whose secret in the backup is
                          not their current one.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      privileged:
                        description: Those of the changes below that concern a member
                          of idm_high_privilege or a rule for everyone, in words.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      rulesChanged:
                        description: Access controls, account policies and the domain's
                          settings that change.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                      sessionsRestored:
                        description: Accounts with a session or a reset link that
                          is valid again.
                        properties:
                          count:
                            default: 0
                            description: How many there are.
                            minimum: 0
                            type: integer
                          names:
                            description: The first 250, the privileged first. For
                              entries that are revived or modified, the first 10.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                type: object
              checkpoint:
                description: The operator's own notes, from which it resumes after
                  a restart. Not for editing.
                type: string
              conditions:
                description: Ready, Reconciling, Stalled and ReplicaCleanupBlocked.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
              credentials:
                description: 'Whose passwords, keys, tokens and locks the result has.
                  Kept: today''s. FromBackup: keepCredentials is false, or the live
                  database is lost.'
                enum:
                - Kept
                - FromBackup
                type: string
              data:
                default: Untouched
                description: 'What the primary holds: Untouched, Restored, RolledBack
                  or Unknown.'
                enum:
                - Untouched
                - Restored
                - RolledBack
                - Unknown
                type: string
              deadline:
                description: When the restore gives up on the current step. Edit spec.timeouts
                  to move it.
                type: string
              deletesPrevious:
                description: The earlier restores whose kept databases the swap deletes,
                  so that they can no longer be undone.
                items:
                  type: string
                type: array
              diff:
                description: 'With diff or log: every change, as lines of JSON in
                  gzip and base64. Unset if that is too long, and removed 30 s after
                  the restore has finished.'
                type: string
              history:
                description: 'With history: each backup in which the entry appears,
                  changes or goes, oldest first, and then the live data.'
                items:
                  description: A backup in which the entry is not as it was in the
                    one before.
                  properties:
                    attributes:
                      description: The attributes that changed.
                      items:
                        type: string
                      type: array
                    backup:
                      description: The backup's name. Unset for the live data.
                      type: string
                    event:
                      description: Appears, Changes or Goes.
                      enum:
                      - Appears
                      - Changes
                      - Goes
                      type: string
                    name:
                      description: The entry's name at that time.
                      type: string
                    restoreFrom:
                      description: The last backup with the entry as it was before.
                        Restoring it from there takes this event back.
                      type: string
                    takenAt:
                      description: When the backup was taken.
                      type: string
                    uuid:
                      description: Tells it from another entry that has had the same
                        name.
                      type: string
                  required:
                  - event
                  - name
                  - uuid
                  type: object
                type: array
              liveDomainUuid:
                description: 'With listBackups: the live database''s domain UUID.
                  Unset if that is lost, or the Job could not mount its volume.'
                type: string
              members:
                description: Every member, the primary first.
                items:
                  properties:
                    certificate:
                      description: Its replication certificate, shown when its peers
                        do not trust it yet.
                      type: string
                    claim:
                      description: The PVC that holds its database.
                      type: string
                    claimUid:
                      description: That PVC's UID when the restore began. No other
                        PVC of that name is deleted.
                      type: string
                    name:
                      description: The member's pod.
                      type: string
                    node:
                      description: The node that it ran on.
                      type: string
                    role:
                      description: 'Primary, Secondary, or Leftover: a PVC whose ordinal
                        or group is scaled away.'
                      enum:
                      - Primary
                      - Secondary
                      - Leftover
                      type: string
                    state:
                      description: Untouched, Fenced, Clearing, Blocked, Seeding,
                        Seeded, Cleared, Restarting or Ready.
                      enum:
                      - Untouched
                      - Fenced
                      - Clearing
                      - Blocked
                      - Seeding
                      - Seeded
                      - Cleared
                      - Restarting
                      - Ready
                      type: string
                  required:
                  - claim
                  - name
                  - role
                  - state
                  type: object
                type: array
              message:
                description: What is happening, and what to do about it.
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              outage:
                description: The time in which no member was ready, from Quiescing
                  on, whoever caused it.
                properties:
                  endedAt:
                    description: When it was last seen ready again.
                    type: string
                  servedMillis:
                    description: If logins stopped more than once, how long they worked
                      in between.
                    format: int64
                    type: integer
                  startedAt:
                    description: When the primary was first told to stop, or seen
                      down.
                    type: string
                required:
                - startedAt
                type: object
              phase:
                default: Pending
                description: Pending, Validating, Staging, Quiescing, RestoringPrimary,
                  Verifying, Replicating or RebuildingReplicas, Resuming and Completed;
                  or RollingBack and Failed.
                enum:
                - Pending
                - Validating
                - Staging
                - Quiescing
                - RestoringPrimary
                - Verifying
                - Replicating
                - RebuildingReplicas
                - Resuming
                - RollingBack
                - Completed
                - Failed
                type: string
              phaseTimestamps:
                additionalProperties:
                  type: string
                description: When each phase began. Deadlines count from these.
                type: object
              reason:
                description: Why it is there, in one word that the troubleshooting
                  page explains.
                type: string
              safetyBackup:
                description: The file that spec.safetyBackup stored.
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
                    minimum: 0
                    type: integer
                  line:
                    description: The line of backups that it belongs to.
                    type: string
                  live:
                    additionalProperties:
                      format: uint32
                      minimum: 0
                      type: integer
                    description: How many entries of each kind it holds, without built-in
                      and deleted ones.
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
              secondaries:
                description: 'How the secondaries get the result. Replicated: they
                  keep serving, and pull it. Rebuilt: they stop, and are filled afresh.'
                enum:
                - Replicated
                - Rebuilt
                type: string
              target:
                description: The target that the restore found. It changes no other
                  object of that name.
                properties:
                  kind:
                    description: Kanidm, StatefulSet or Deployment.
                    enum:
                    - StatefulSet
                    - Kanidm
                    - Deployment
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - kind
                - uid
                type: object
              undoable:
                description: 'After the swap: the restores that could then be undone,
                  newest first.'
                items:
                  type: string
                type: array
              verifiedBy:
                description: Who checked the staged database. KanidmAndOperator, or
                  Operator in a diff, and where Kanidm's own check cannot run, as
                  in 1.11.
                enum:
                - KanidmAndOperator
                - Operator
                type: string
              warnings:
                description: What did not stop the restore but is worth knowing.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: KanidmRestore
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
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
        description: Takes one backup of a Kanidm, restores and verifies it, and stores
          it. Deleting it deletes no file.
        properties:
          spec:
            description: What to back up, and where to. Only `jobs` and `timeout`
              can be edited afterwards.
            properties:
              destination:
                description: Where the file goes. Set exactly one field.
                properties:
                  download:
                    description: The machine that runs `kubectl kanidm-restore backup
                      --file`, which sets this.
                    properties:
                      tokenSha256:
                        description: The SHA-256 of the one-time token that the plugin
                          holds.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                    required:
                    - tokenSha256
                    type: object
                  local:
                    description: The primary's own volume, where source.local finds
                      it.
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
                        description: 'The folder on that PVC, which is made if it
                          is missing. Default: the top folder.'
                        maxLength: 1024
                        type: string
                    required:
                    - claimName
                    type: object
                  s3:
                    description: An S3 bucket.
                    properties:
                      before:
                        description: 'Refused: it is for a source.'
                        format: date-time
                        type: string
                      bucket:
                        description: The bucket's name.
                        maxLength: 255
                        minLength: 1
                        type: string
                      caConfigMapRef:
                        description: A ConfigMap key (default ca.crt) with the PEM
                          certificates of a private CA.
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
                        description: A Secret key (default ca.crt) with the PEM certificates
                          of a private CA.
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
                        description: 'A Secret with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
                          and, if needed, AWS_SESSION_TOKEN. Default: workload identity.'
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
                        description: 'Refused: it is for a source.'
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
                        description: 'The server''s URL, such as https://s3.example.com.
                          Default: AWS.'
                        maxLength: 1024
                        type: string
                      forcePathStyle:
                        description: 'Put the bucket in the URL''s path, not its host
                          name. Default: true when an endpoint is set.'
                        type: boolean
                      path:
                        description: 'The prefix that the file is stored under. Default:
                          none.'
                        maxLength: 1024
                        type: string
                      region:
                        description: 'The bucket''s region. Default: us-east-1.'
                        maxLength: 64
                        type: string
                      serverSideEncryption:
                        description: Have the server encrypt each upload, as a bucket's
                          policy may demand. Whoever may read the bucket still can.
                        properties:
                          keyId:
                            description: 'With aws:kms: the key''s ID or ARN. Default:
                              the bucket''s or the account''s key.'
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
                        - message: 'keyId needs type: aws:kms'
                          rule: '!has(self.keyId) || self.type == ''aws:kms'''
                      serviceAccountName:
                        description: 'The service account whose workload identity
                          may use the bucket. Default: the primary''s.'
                        maxLength: 253
                        minLength: 1
                        type: string
                      uploadChecksums:
                        description: 'Default: true. Send a SHA-256 with each upload,
                          as Object Lock requires. Set false for a server that refuses
                          it.'
                        type: boolean
                    required:
                    - bucket
                    type: object
                    x-kubernetes-validations:
                    - message: set caConfigMapRef or caSecretRef, not both
                      rule: '!(has(self.caConfigMapRef) && has(self.caSecretRef))'
                    - message: 'before and encryptionKeySecretRef are for a source:
                        to encrypt, set encryption.ageRecipients'
                      rule: '!has(self.before) && !has(self.encryptionKeySecretRef)'
                type: object
                x-kubernetes-validations:
                - message: set exactly one of local, persistentVolumeClaim, s3, download
                  rule: '[has(self.local), has(self.persistentVolumeClaim), has(self.s3),
                    has(self.download)].exists_one(given, given)'
              encryption:
                description: Encrypt the file with age.
                properties:
                  ageRecipients:
                    description: Public keys, such as age1…. The private key of any
                      one of them decrypts the file.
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
                - message: 'ageRecipients holds a private key: give the public one,
                    which age-keygen -y prints'
                  rule: self.ageRecipients.all(key, !key.contains('AGE-SECRET-KEY'))
              jobs:
                description: For the backup's Jobs, over the chart's `jobs`.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to each Job and pod, over those of the member's
                      template.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to each Job and pod. The operator's own labels
                      stay.
                    type: object
                  resources:
                    description: For the operator's containers in a Job. The member's
                      init containers get only the amounts that they lack.
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: 'Default: the member''s. Restoring needs the
                          memory that serving does.'
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: 'Default: next to none, or the least that the
                          namespace admits. A seed Job has its member''s.'
                        type: object
                    type: object
                  skipInitContainers:
                    description: The member's init containers that Jobs do not run,
                      by name. The others run in every Job, on the live volume.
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
                    description: 'The path of server.toml in that container. Default:
                      its -c argument, KANIDM_CONFIG, or /data/server.toml.'
                    maxLength: 1024
                    type: string
                  container:
                    description: 'The container that runs kanidmd. Default: the only
                      one, or the one that is named for it or runs it.'
                    maxLength: 63
                    type: string
                  kind:
                    description: 'Kanidm, StatefulSet or Deployment. Default: the
                      first of these that has that name.'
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
                    description: 'The pod volume, or volumeClaimTemplate, that holds
                      the database. Default: the one that holds db_path.'
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
              timeout:
                description: 'How long it may take, waits and retries included. Default:
                  1h.'
                maxLength: 24
                minLength: 2
                pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                type: string
              unencrypted:
                description: Store it in a bucket without encryption. Whoever can
                  read it there has every password hash and signing key.
                type: boolean
            required:
            - destination
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: 'targetRef cannot be changed: make a new KanidmBackup'
              rule: 'has(self.targetRef) ? has(oldSelf.targetRef) && self.targetRef
                == oldSelf.targetRef : !has(oldSelf.targetRef)'
            - message: 'destination cannot be changed: make a new KanidmBackup'
              rule: 'has(self.destination) ? has(oldSelf.destination) && self.destination
                == oldSelf.destination : !has(oldSelf.destination)'
            - message: 'encryption cannot be changed: make a new KanidmBackup'
              rule: 'has(self.encryption) ? has(oldSelf.encryption) && self.encryption
                == oldSelf.encryption : !has(oldSelf.encryption)'
            - message: 'a backup holds every password hash and signing key, so a bucket
                needs encryption.ageRecipients, or unencrypted: true'
              rule: '!has(self.destination) || !has(self.destination.s3) || has(self.encryption)
                || self.?unencrypted.orValue(false)'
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
                    minimum: 0
                    type: integer
                  line:
                    description: The line of backups that it belongs to.
                    type: string
                  live:
                    additionalProperties:
                      format: uint32
                      minimum: 0
                      type: integer
                    description: How many entries of each kind it holds, without built-in
                      and deleted ones.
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
                description: The operator's own notes, until its Jobs are gone. Not
                  for editing.
                type: string
              completionTime:
                description: When it completed or failed.
                type: string
              conditions:
                description: Ready, Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
                description: Secondaries that had writes which the primary had yet
                  to pull, and which the file therefore lacks.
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
                description: What earlier KanidmBackups of this name stored there.
                  With any, a backupRef to this one is ambiguous.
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
                      description: 'In a listing: where the live database is lost,
                        a restore of it goes on to this time, with the journal beside
                        it.'
                      type: string
                    line:
                      description: The line of backups that it belongs to, if that
                        can be told.
                      type: string
                    liveEntries:
                      description: How many entries it holds, without built-in and
                        deleted ones. Known of ours, and of each line's newest.
                      minimum: 0
                      type: integer
                    name:
                      description: What to give as `fileName` or `path` to choose
                        it.
                      type: string
                    onlyByName:
                      description: It is never taken as the newest, as a safety backup
                        is not.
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
                description: The schedule's backups that retention keeps, because
                  they are the last from before a large loss.
                items:
                  description: The last backup from before a large loss, which retention
                    keeps for a while.
                  properties:
                    backup:
                      description: The file.
                      type: string
                    kind:
                      description: The kind of entry that was lost, such as person.
                      type: string
                    lost:
                      description: How many of them were lost.
                      minimum: 0
                      type: integer
                    noticedAt:
                      description: When the first backup without them was taken.
                      type: string
                    of:
                      description: How many the file has.
                      minimum: 0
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
                description: Why it is there, in one word that the troubleshooting
                  page explains.
                type: string
              retentionError:
                description: Why retention has not deleted all that it should.
                type: string
              startTime:
                description: When the operator took it up.
                type: string
              verifiedBy:
                description: Who checked the restored file. KanidmAndOperator, or
                  Operator where Kanidm's own check cannot run, as in 1.11.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
  name: kanidmbackupschedules.kanidm-restore.dev
spec:
  group: kanidm-restore.dev
  names:
    kind: KanidmBackupSchedule
    plural: kanidmbackupschedules
    shortNames:
    - kdbs
    singular: kanidmbackupschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.targetRef.name
      name: Target
      type: string
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.lastSuccessfulTime
      name: Last success
      type: date
    - jsonPath: .status.nextScheduleTime
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Makes a KanidmBackup at each scheduled time, and deletes old
          files. Deleting it deletes no file.
        properties:
          spec:
            description: When to take backups, and which to keep. Every field can
              be edited.
            properties:
              history:
                description: 'How many finished KanidmBackups to keep. The last good
                  one is kept as well. Default: 3.'
                maximum: 100
                minimum: 1
                type: integer
              retention:
                description: Which files to keep, as restic's forget does. A file
                  that any rule keeps stays. With no rule, all stay.
                properties:
                  keepDaily:
                    description: The same for days, in the schedule's time zone.
                    maximum: 65535
                    minimum: 0
                    type: integer
                  keepHourly:
                    description: The newest of each of the last hours that have a
                      backup.
                    maximum: 65535
                    minimum: 0
                    type: integer
                  keepLast:
                    description: The newest backups.
                    maximum: 65535
                    minimum: 0
                    type: integer
                  keepMonthly:
                    description: The same for months.
                    maximum: 65535
                    minimum: 0
                    type: integer
                  keepWeekly:
                    description: The same for weeks, which begin on Monday.
                    maximum: 65535
                    minimum: 0
                    type: integer
                  keepYearly:
                    description: The same for years.
                    maximum: 65535
                    minimum: 0
                    type: integer
                type: object
              schedule:
                description: A cron line of five fields, such as "0 2 * * *", or a
                  name such as @daily.
                maxLength: 256
                minLength: 1
                type: string
              suspend:
                description: Start no further backups. One that is running goes on.
                type: boolean
              template:
                description: The spec of each KanidmBackup.
                properties:
                  destination:
                    description: Where the file goes. Set exactly one field.
                    properties:
                      local:
                        description: The primary's own volume, where source.local
                          finds it.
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
                            description: 'The folder on that PVC, which is made if
                              it is missing. Default: the top folder.'
                            maxLength: 1024
                            type: string
                        required:
                        - claimName
                        type: object
                      s3:
                        description: An S3 bucket.
                        properties:
                          before:
                            description: 'Refused: it is for a source.'
                            format: date-time
                            type: string
                          bucket:
                            description: The bucket's name.
                            maxLength: 255
                            minLength: 1
                            type: string
                          caConfigMapRef:
                            description: A ConfigMap key (default ca.crt) with the
                              PEM certificates of a private CA.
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
                            description: A Secret key (default ca.crt) with the PEM
                              certificates of a private CA.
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
                            description: 'A Secret with the keys AWS_ACCESS_KEY_ID,
                              AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN.
                              Default: workload identity.'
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
                            description: 'Refused: it is for a source.'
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
                            description: 'The server''s URL, such as https://s3.example.com.
                              Default: AWS.'
                            maxLength: 1024
                            type: string
                          forcePathStyle:
                            description: 'Put the bucket in the URL''s path, not its
                              host name. Default: true when an endpoint is set.'
                            type: boolean
                          path:
                            description: 'The prefix that the file is stored under.
                              Default: none.'
                            maxLength: 1024
                            type: string
                          region:
                            description: 'The bucket''s region. Default: us-east-1.'
                            maxLength: 64
                            type: string
                          serverSideEncryption:
                            description: Have the server encrypt each upload, as a
                              bucket's policy may demand. Whoever may read the bucket
                              still can.
                            properties:
                              keyId:
                                description: 'With aws:kms: the key''s ID or ARN.
                                  Default: the bucket''s or the account''s key.'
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
                            - message: 'keyId needs type: aws:kms'
                              rule: '!has(self.keyId) || self.type == ''aws:kms'''
                          serviceAccountName:
                            description: 'The service account whose workload identity
                              may use the bucket. Default: the primary''s.'
                            maxLength: 253
                            minLength: 1
                            type: string
                          uploadChecksums:
                            description: 'Default: true. Send a SHA-256 with each
                              upload, as Object Lock requires. Set false for a server
                              that refuses it.'
                            type: boolean
                        required:
                        - bucket
                        type: object
                        x-kubernetes-validations:
                        - message: set caConfigMapRef or caSecretRef, not both
                          rule: '!(has(self.caConfigMapRef) && has(self.caSecretRef))'
                        - message: 'before and encryptionKeySecretRef are for a source:
                            to encrypt, set encryption.ageRecipients'
                          rule: '!has(self.before) && !has(self.encryptionKeySecretRef)'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of local, persistentVolumeClaim, s3
                      rule: '[has(self.local), has(self.persistentVolumeClaim), has(self.s3)].exists_one(given,
                        given)'
                  encryption:
                    description: Encrypt the file with age.
                    properties:
                      ageRecipients:
                        description: Public keys, such as age1…. The private key of
                          any one of them decrypts the file.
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
                    - message: 'ageRecipients holds a private key: give the public
                        one, which age-keygen -y prints'
                      rule: self.ageRecipients.all(key, !key.contains('AGE-SECRET-KEY'))
                  jobs:
                    description: For the backup's Jobs, over the chart's `jobs`.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Added to each Job and pod, over those of the
                          member's template.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Added to each Job and pod. The operator's own
                          labels stay.
                        type: object
                      resources:
                        description: For the operator's containers in a Job. The member's
                          init containers get only the amounts that they lack.
                        properties:
                          limits:
                            additionalProperties:
                              pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-int-or-string: true
                            description: 'Default: the member''s. Restoring needs
                              the memory that serving does.'
                            type: object
                          requests:
                            additionalProperties:
                              pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-int-or-string: true
                            description: 'Default: next to none, or the least that
                              the namespace admits. A seed Job has its member''s.'
                            type: object
                        type: object
                      skipInitContainers:
                        description: The member's init containers that Jobs do not
                          run, by name. The others run in every Job, on the live volume.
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
                        description: 'The path of server.toml in that container. Default:
                          its -c argument, KANIDM_CONFIG, or /data/server.toml.'
                        maxLength: 1024
                        type: string
                      container:
                        description: 'The container that runs kanidmd. Default: the
                          only one, or the one that is named for it or runs it.'
                        maxLength: 63
                        type: string
                      kind:
                        description: 'Kanidm, StatefulSet or Deployment. Default:
                          the first of these that has that name.'
                        enum:
                        - StatefulSet
                        - Kanidm
                        - Deployment
                        type: string
                      name:
                        description: The name of a Kaniop Kanidm, a StatefulSet or
                          a Deployment.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      uid:
                        description: If set, a target with any other UID is refused.
                        maxLength: 64
                        type: string
                      volume:
                        description: 'The pod volume, or volumeClaimTemplate, that
                          holds the database. Default: the one that holds db_path.'
                        maxLength: 63
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    description: 'How long it may take, waits and retries included.
                      Default: 1h.'
                    maxLength: 24
                    minLength: 2
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$
                    type: string
                  unencrypted:
                    description: Store it in a bucket without encryption. Whoever
                      can read it there has every password hash and signing key.
                    type: boolean
                required:
                - destination
                - targetRef
                type: object
                x-kubernetes-validations:
                - message: 'a backup holds every password hash and signing key, so
                    a bucket needs encryption.ageRecipients, or unencrypted: true'
                  rule: '!has(self.destination) || !has(self.destination.s3) || has(self.encryption)
                    || self.?unencrypted.orValue(false)'
              timeZone:
                description: 'A name from the time zone database, such as Europe/Berlin.
                  Default: UTC.'
                maxLength: 64
                type: string
            required:
            - schedule
            - template
            type: object
          status:
            default:
              observedGeneration: 0
            description: When it last ran, how that went, and when it runs next.
            properties:
              agentImage:
                description: The operator's own image, which the journal's sidecar
                  runs.
                properties:
                  pullPolicy:
                    description: Its imagePullPolicy.
                    type: string
                  pullSecrets:
                    description: The Secrets that it is pulled with.
                    items:
                      type: string
                    type: array
                  reference:
                    description: Its name, with its tag or digest.
                    type: string
                type: object
              conditions:
                description: Ready, which is false if the schedule cannot run, or
                  something is wrong with its last backup or its retention.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
              lastScheduleTime:
                description: When it last made a KanidmBackup.
                type: string
              lastSuccessfulTime:
                description: When its last good backup completed.
                type: string
              message:
                description: What is happening, and what to do about it.
                type: string
              nextScheduleTime:
                description: When the next is due.
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              pinned:
                description: The backups that retention keeps, because they are the
                  last from before a large loss.
                items:
                  description: The last backup from before a large loss, which retention
                    keeps for a while.
                  properties:
                    backup:
                      description: The file.
                      type: string
                    kind:
                      description: The kind of entry that was lost, such as person.
                      type: string
                    lost:
                      description: How many of them were lost.
                      minimum: 0
                      type: integer
                    noticedAt:
                      description: When the first backup without them was taken.
                      type: string
                    of:
                      description: How many the file has.
                      minimum: 0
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
                description: Scheduled, Suspended, LargeLoss, or why the schedule
                  or its last backup failed.
                type: string
            type: object
        required:
        - spec
        title: KanidmBackupSchedule
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kanidm-restore-operator
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmrestores]
    verbs: [get, list, watch, patch]
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmrestores/status]
    verbs: [update, patch]
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmrestores/finalizers]
    verbs: [update]
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmbackups]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmbackupschedules]
    verbs: [list, watch]
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmbackups/status, kanidmbackupschedules/status]
    verbs: [update, patch]
  # Annotate, pause and scale the target.
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list, watch, patch]
  - apiGroups: [kaniop.rs]
    resources: [kanidms]
    verbs: [get, list, watch, patch]
  - apiGroups: [kaniop.rs]
    resources: [kanidmbackups, kanidmbackuprepositories]
    verbs: [get]
  # Restart the primary, fence the secondaries with placeholder pods, and tell a swap's pod of its approval.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # Refuse a restore whose pods would not fit.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  # Name the owner of a pod that blocks a PVC's deletion.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets, daemonsets]
    verbs: [get]
  # Store the secondaries' encrypted replication keys for Jobs. The operator cannot read any Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Ask for the least that a namespace admits.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  # Read a Job's report when it is too long for a termination message.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Learn that a pod lacks a ConfigMap or a Secret.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kanidm-restore-operator-volumes-kanidm-restore
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kanidm-restore-operator-restorer
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmrestores, kanidmbackups, kanidmbackupschedules]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list]
  - apiGroups: [kaniop.rs]
    resources: [kanidms]
    verbs: [get, list]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmrestores, kanidmbackups, kanidmbackupschedules]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kanidm-restore-operator-viewer
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [kanidm-restore.dev]
    resources: [kanidmrestores, kanidmbackups, kanidmbackupschedules]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list]
  - apiGroups: [kaniop.rs]
    resources: [kanidms]
    verbs: [get, list]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [list, watch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kanidm-restore-operator
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kanidm-restore-operator
subjects:
  - kind: ServiceAccount
    name: kanidm-restore-operator
    namespace: "kanidm-restore"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kanidm-restore-operator-volumes-kanidm-restore
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kanidm-restore-operator-volumes-kanidm-restore
subjects:
  - kind: ServiceAccount
    name: kanidm-restore-operator
    namespace: "kanidm-restore"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kanidm-restore-operator-lease
  namespace: "kanidm-restore"
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kanidm-restore-operator]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kanidm-restore-operator-lease
  namespace: "kanidm-restore"
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kanidm-restore-operator-lease
subjects:
  - kind: ServiceAccount
    name: kanidm-restore-operator
    namespace: "kanidm-restore"
---
apiVersion: v1
kind: Service
metadata:
  name: kanidm-restore-operator
  namespace: "kanidm-restore"
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  # Headless: each replica is scraped by itself.
  clusterIP: None
  selector:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/component: operator
  ports:
    - name: http
      port: 8080
      targetPort: http

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kanidm-restore-operator
  namespace: "kanidm-restore"
  labels:
    app.kubernetes.io/name: kanidm-restore-operator
    app.kubernetes.io/instance: "kanidm-restore-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kanidm-restore-operator
      app.kubernetes.io/instance: "kanidm-restore-operator"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: kanidm-restore-operator
        app.kubernetes.io/name: kanidm-restore-operator
    spec:
      serviceAccountName: kanidm-restore-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "kanidm-restore-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - "--agent-image=kanidm-restore-operator:0.1.0"
            - --agent-pull-policy=IfNotPresent
            - --persistent-volumes=true
            - --release-finished-pods=true
            - --backups=true
            - --log-format=text
            - --lease-name=kanidm-restore-operator
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: RUST_LOG
              value: "info"
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kanidm-restore-operator
              app.kubernetes.io/instance: "kanidm-restore-operator"
              app.kubernetes.io/component: operator
