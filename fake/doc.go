// Package fake is an in-memory Kubernetes API server for tests. It stands behind a [rest.Config],
// with no socket and no binary, so clientsets, the dynamic client, informers and a
// controller-runtime manager run on it unchanged. With Options.Envtest it takes the place of
// envtest's control plane, and [Cluster.Kubeconfig] opens it to kubectl.
//
// It answers as kube-apiserver 1.34 does, and a conformance suite compares the two reply by reply:
//
//   - Field ownership, through Kubernetes' own field manager: server-side apply, conflicts,
//     pruning, /status and /scale. Merge, JSON and strategic patches, dry runs and fieldValidation.
//   - Metadata: uid, generation, generateName, preconditions, finalizers, and no new
//     resourceVersion for a write that changes nothing.
//   - Lists and watches, with selectors, paging, resumption and Tables. Discovery and OpenAPI v3.
//   - CRDs and custom resources, through the server's own validation, defaulting and pruning:
//     the types and costs of rules, Kubernetes' CEL libraries, several versions, names that clash.
//   - The built-in behaviour that reconcilers meet: defaults, Service allocations, a Job's selector,
//     stringData, canonical quantities, immutable and mutually exclusive fields.
//   - Evictions and disruption budgets, bindings, ServiceAccount tokens, token and access reviews,
//     and CertificateSigningRequests with their approval.
//   - RBAC, for [Cluster.ConfigForServiceAccount] and a ServiceAccount's token.
//   - Admission and conversion webhooks, with Options.Webhooks or Options.Envtest.
//
// Before a write returns, the fake also finishes what a cluster's controllers would do soon after:
// it establishes a CRD and empties a deleted one. Unless Options.Envtest is set, it also collects or
// orphans the dependents of a deleted owner, empties a deleted namespace, and lets a deleted
// PersistentVolumeClaim or PersistentVolume go once it is not in use.
//
// The checks and messages for CRDs and custom resources are those of the release of
// k8s.io/apiextensions-apiserver in your go.mod. To seed CRDs or roles from files, read them with
// package reconcile/manifest.
//
// # What it leaves out
//
// These get a 501 that says that they are not modelled:
//
//   - A pod's exec, attach, portforward, log, resize and ephemeralcontainers, and every proxy subresource.
//   - resource.k8s.io, ComponentStatuses, IPAddresses and ServiceCIDRs.
//   - A conversion webhook that no option lets the fake call, and all but the preferred version
//     of a kind that only Options.Scheme defines.
//   - A webhook's match condition that uses the variable authorizer.
//   - Strategic merge patches of APIServices.
//   - YAML replies, OpenAPI v2 as JSON, the deprecated /watch/ paths, and paths such as /metrics and /readyz/etcd.
//
// These differ from a cluster without an error:
//
//   - No other controller runs. A Deployment makes no pods, a namespace gets no ServiceAccount, and no
//     status is filled in but by [Cluster.SetReady], [Cluster.SetFailed] and Options.AutoReady.
//     A reference to an owner that never existed is left alone.
//   - Without Options.Envtest, the fake does none of what that option lists. For example, it ignores
//     impersonation and accepts any status of a workload.
//   - The default roles are those for users, and not those of the cluster's own components.
//   - Admission policies, quotas, limit ranges, pod security labels and APIServices are stored and
//     have no effect. So is a webhook configuration that no option lets the fake call.
//   - Built-in kinds are checked for ordinary mistakes, with the server's fields and reasons but not always
//     its words. So the fake accepts some rare objects that a server refuses, and sends fewer warnings.
//     Nodes, quotas, Leases, CSI and flow-control objects, admission
//     policies and in-tree cloud volumes get few defaults, and no checks beyond their metadata.
//     APIServices are checked only against a schema.
//   - A message that quotes a whole struct of a built-in kind spells its fields as the API does,
//     where a server prints its internal Go type.
//   - A token has the claims of a JWT, and no signature that anyone else could check.
//   - A Table of a less common built-in kind has only the name and the age. OpenAPI has no required
//     fields or enums for built-in kinds, and v2 as protobuf is empty, so kubectl leaves all validation to the fake.
//   - Gets and lists are never stale, and watches send no periodic bookmarks.
package fake
