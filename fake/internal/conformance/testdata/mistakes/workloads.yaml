name: Deployment
resource: deployments
body: {spec: $case}
refused:
  - {replicas: -1}
  - {minReadySeconds: -1}
  - {minReadySeconds: 600}
  - {progressDeadlineSeconds: 0}
  - {revisionHistoryLimit: -1}
  - {strategy: {type: OnDelete}}
  - {strategy: {type: Recreate, rollingUpdate: {}}}
  - {strategy: {rollingUpdate: {maxSurge: "1"}}}
  - {strategy: {rollingUpdate: {maxUnavailable: 150%}}}
  - {strategy: {rollingUpdate: {maxUnavailable: 12.5%}}}
  - {strategy: {rollingUpdate: {maxUnavailable: 0%, maxSurge: 0}}}
accepted:
  - {replicas: 0, minReadySeconds: 5, progressDeadlineSeconds: 6, revisionHistoryLimit: 0}
  - {strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 200%}}}
---
name: DaemonSet
resource: daemonsets
body: {spec: $case}
refused:
  - {updateStrategy: {type: Recreate}}
  - {updateStrategy: {rollingUpdate: {maxSurge: 1}}}
  - {updateStrategy: {rollingUpdate: {maxUnavailable: 0}}}
  - {updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 200%}}}
  - {minReadySeconds: -1}
accepted:
  - {updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}, minReadySeconds: 1, revisionHistoryLimit: 1}
  - {updateStrategy: {type: OnDelete, rollingUpdate: {maxUnavailable: 1}}}
---
name: StatefulSet
resource: statefulsets
body: {spec: $case}
refused:
  - {serviceName: db.default.svc}
  - {podManagementPolicy: Ordered}
  - {updateStrategy: {type: Recreate}}
  - {updateStrategy: {type: OnDelete, rollingUpdate: {}}}
  - {updateStrategy: {rollingUpdate: {partition: -1}}}
  - {ordinals: {start: -1}}
  - {persistentVolumeClaimRetentionPolicy: {whenScaled: Keep}}
  - {volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}]}
  - {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}]}
  - {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [RWO], resources: {requests: {storage: 0}}}}]}
  - {volumeClaimTemplates: [{spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}
  - template: {spec: {volumes: [{name: conf, configMap: {name: a, defaultMode: 644}}]}}
    volumeClaimTemplates: [{metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  - template: {spec: {volumes: [{name: conf, emptyDir: {}}]}}
    volumeClaimTemplates: [{metadata: {name: Data}, spec: *claim}]
accepted:
  - template: {spec: {volumes: [{name: data, persistentVolumeClaim: {}}]}}
    volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
  - {serviceName: db, podManagementPolicy: Parallel, ordinals: {start: 1}, minReadySeconds: 1, revisionHistoryLimit: 1}
  - {updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 9}}}
  - {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}
---
name: claim
resource: persistentvolumeclaims
body: {spec: $case}
refused:
  - {accessModes: []}
  - {accessModes: [ReadWrite]}
  - {accessModes: [ReadWriteOncePod, ReadOnlyMany]}
  - {resources: {requests: null, limits: {storage: 1Gi}}}
  - {resources: {requests: {storage: 0}}}
  - {storageClassName: "-"}
  - {storageClassName: Premium_LRS}
  - {volumeMode: block}
  - {selector: {matchLabels: {a: b c}}}
  - {dataSource: {kind: PersistentVolumeClaim}}
  - {dataSourceRef: {kind: VolumeSnapshot, name: a}}
  - {dataSourceRef: {apiGroup: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: a}}
accepted:
  - {accessModes: [ReadWriteOncePod], storageClassName: "", volumeMode: Block, volumeName: a, volumeAttributesClassName: a, resources: {requests: {storage: 1}}}
  - {dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: a}}
  - {dataSourceRef: {kind: PersistentVolumeClaim, name: a}}
  - {dataSource: {kind: PersistentVolumeClaim, name: a}, dataSourceRef: {kind: PersistentVolumeClaim, name: a}}
---
name: Job
resource: jobs
body: {spec: $case}
refused:
  - {template: {spec: {restartPolicy: null}}}
  - {template: {spec: {restartPolicy: never}}}
  - {backoffLimit: -1}
  - {activeDeadlineSeconds: -1}
  - {ttlSecondsAfterFinished: -1}
  - {completionMode: indexed}
  - {completionMode: Indexed, parallelism: 2}
  - {backoffLimitPerIndex: 1}
  - {completionMode: Indexed, maxFailedIndexes: 1}
  - {completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1, maxFailedIndexes: 3}
  - {successPolicy: {rules: [{succeededCount: 1}]}}
  - {completionMode: Indexed, successPolicy: {rules: [{}]}}
  - {completionMode: Indexed, completions: 2, successPolicy: {rules: [{succeededIndexes: 0-2}]}}
  - {podReplacementPolicy: Terminating}
  - {podFailurePolicy: {}, podReplacementPolicy: TerminatingOrFailed}
  - {podFailurePolicy: {}, template: {spec: {restartPolicy: OnFailure}}}
  - {managedBy: my-operator}
  - {manualSelector: true}
accepted:
  - {parallelism: 0, completions: 1, backoffLimit: 0, activeDeadlineSeconds: 0, ttlSecondsAfterFinished: 0, managedBy: example.com/a, podReplacementPolicy: Failed}
  - {completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1, maxFailedIndexes: 2}
  - {completionMode: Indexed, completions: 4, successPolicy: {rules: [{succeededCount: 2, succeededIndexes: "0,2-3"}]}}
  - {template: {spec: {restartPolicy: OnFailure, activeDeadlineSeconds: 60}}}
---
name: pod failure policy
resource: jobs
body: {spec: {podFailurePolicy: {rules: [$case]}}}
refused:
  - {action: FailJob}
  - {action: Fail, onExitCodes: {operator: In, values: [1]}}
  - {action: FailIndex, onExitCodes: {operator: In, values: [1]}}
  - {action: Ignore, onExitCodes: {operator: In, values: [0]}}
  - {action: Ignore, onExitCodes: {operator: In, values: [143, 137]}}
  - {action: Ignore, onExitCodes: {operator: In, values: [1], containerName: main}}
  - {action: Ignore, onExitCodes: {operator: In, values: [1]}, onPodConditions: [{type: DisruptionTarget}]}
accepted:
  - {action: Count, onExitCodes: {operator: NotIn, values: [0, 1], containerName: task}}
  - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
---
name: names of Jobs
resource: jobs
body: $case
refused:
  - {metadata: {name: a-name-that-fits-in-a-subdomain-but-is-too-long-for-a-label-value}}
  - {metadata: {name: v1.2}, spec: {completionMode: Indexed}}
accepted:
  - {metadata: {name: v1.2}}
---
name: CronJob
resource: cronjobs
body: {spec: $case}
refused:
  - {schedule: ""}
  - {schedule: 0 24 * * *}
  - {schedule: 60 * * * *}
  - {schedule: 0 0 0 * *}
  - {schedule: 0 0 * 13 *}
  - {schedule: 0 0 * * 7}
  - {schedule: 0 0 L * *}
  - {schedule: 0 22-2 * * *}
  - {schedule: "*/0 * * * *"}
  - {schedule: 0 0 * * * *}
  - {schedule: "@reboot"}
  - {schedule: "@every 1d"}
  - {schedule: CRON_TZ=UTC 0 * * * *}
  - {timeZone: ""}
  - {timeZone: Local}
  - {timeZone: UTC+2}
  - {timeZone: Europe/Atlantis}
  - {concurrencyPolicy: Skip}
  - {startingDeadlineSeconds: -1}
  - {failedJobsHistoryLimit: -1}
  - {jobTemplate: {spec: {selector: {matchLabels: {a: b}}}}}
  - {jobTemplate: {spec: {manualSelector: true}}}
  - {jobTemplate: {spec: {completionMode: Indexed}}}
  - {jobTemplate: {spec: {template: {spec: {restartPolicy: Always}}}}}
accepted:
  - {schedule: "*/90 0-23/2 ? jan,DEC MON-fri", timeZone: America/New_York}
  - {schedule: 0 0 31 2 *, startingDeadlineSeconds: 0, successfulJobsHistoryLimit: 0}
  - {schedule: "@every 90m", timeZone: Etc/GMT+2}
  - {schedule: "@midnight", jobTemplate: {spec: {manualSelector: false, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: A}]}]}}}}
---
name: PodDisruptionBudget
resource: poddisruptionbudgets
body: {spec: $case}
refused:
  - {minAvailable: 1, maxUnavailable: 1}
  - {minAvailable: -1}
  - {minAvailable: "1"}
  - {maxUnavailable: 101%}
  - {maxUnavailable: 33.3%}
  - {unhealthyPodEvictionPolicy: Always}
  - {selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}
accepted:
  - {minAvailable: 100%, unhealthyPodEvictionPolicy: AlwaysAllow}
  - {maxUnavailable: 0, selector: {matchLabels: {a: b}}}
---
name: autoscaler
resource: horizontalpodautoscalers
body: {spec: $case}
refused:
  - {minReplicas: 0}
  - {minReplicas: 4}
  - {scaleTargetRef: {name: deployment/web}}
  - {behavior: {scaleDown: {policies: [{type: Pods, value: 1}]}}}
accepted:
  - {minReplicas: 3, behavior: {scaleUp: {selectPolicy: Min, stabilizationWindowSeconds: 3600, policies: [{type: Pods, value: 1, periodSeconds: 1800}]}}}
---
name: metrics
resource: horizontalpodautoscalers
body: {spec: {metrics: [$case]}}
refused:
  - {type: Resource}
  - {type: resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
  - {type: Resource, resource: {name: cpu, target: {type: Percent, averageUtilization: 80}}}
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 0}}}
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80, averageValue: 1}}}
  - {type: ContainerResource, containerResource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
  - {type: Pods, pods: {metric: {name: a}, target: {type: Value, value: 1}}}
  - {type: Object, object: {metric: {name: a}, target: {type: Value, value: 1}}}
  - {type: External, external: {metric: {name: queue/length}, target: {type: Value, value: 1}}}
  - {type: External, external: {metric: {name: a}, target: {type: Value, value: 1, averageValue: 1}}}
accepted:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 200}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: a, target: {type: AverageValue, averageValue: 1}}}
  - {type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: 1}}}
  - {type: Object, object: {describedObject: {kind: Service, name: a}, metric: {name: a}, target: {type: Value, value: 1}}}
  - {type: External, external: {metric: {name: a}, target: {type: Value, value: 1}}}
