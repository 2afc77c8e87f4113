# Teaches Argo CD the health of restores, backups and schedules:
#   kubectl patch configmap argocd-cm -n argocd --type merge --patch-file deploy/argocd/argocd-cm.yaml
data:
  resource.customizations.health.kanidm-restore.dev_KanidmRestore: &once |
    local status = obj.status or {}
    local message = status.message or "Waiting for the operator"
    if status.reason then
      message = status.reason .. ": " .. message
    end

    -- A finished restore stays finished, whatever is edited afterwards.
    if status.phase == "Completed" then
      return { status = "Healthy", message = message }
    elseif status.phase == "Failed" then
      return { status = "Degraded", message = message }
    end
    -- A blocked restore goes on by itself once it is freed. Degraded would fail the sync that waits for it.
    return { status = "Progressing", message = message }
  resource.customizations.health.kanidm-restore.dev_KanidmBackup: *once
  resource.customizations.health.kanidm-restore.dev_KanidmBackupSchedule: |
    local status = obj.status or {}
    if not status.reason or status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for the operator" }
    end
    local health = { Scheduled = "Healthy", Suspended = "Suspended" }
    return { status = health[status.reason] or "Degraded", message = status.reason .. ": " .. status.message }
