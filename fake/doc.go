// Package fake is an in-memory Kubernetes API server for tests. It stands behind a [rest.Config],
// with no socket and no binary, so clientsets, the dynamic client, informers and a
// controller-runtime manager run on it unchanged.
//
// It answers as kube-apiserver 1.34 does, and a conformance suite compares the two reply by reply:
//
//   - Field ownership, through Kubernetes' own field manager: server-side apply, conflicts,
//     pruning, /status and /scale. Merge, JSON and strategic patches, dry runs and fieldValidation.
//   - Metadata: uid, generation, generateName, preconditions, finalizers, and no new
//     resourceVersion for a write that changes nothing.
//   - Lists and watches, with selectors, paging and resumption.
//   - CRDs: defaults, pruning, schema validation, x-kubernetes-validations, several versions, OpenAPI v3.
//   - The built-in behaviour that reconcilers meet: defaults, Service allocations, a Job's selector,
//     stringData, canonical quantities, immutable and mutually exclusive fields.
//
// Before a write returns, the fake also finishes what a cluster's controllers would do soon after:
// it establishes a CRD, collects or orphans the dependents of a deleted owner, empties a deleted
// namespace or CRD, and releases a deleted claim or volume that is not in use.
//
// # What it leaves out
//
// These get a 501 that says that they are not modelled:
//
//   - Subresources other than status, scale and a namespace's finalize, such as exec, log, eviction and token.
//   - Token and access reviews, certificates.k8s.io, resource.k8s.io, Bindings,
//     ComponentStatuses, IPAddresses and ServiceCIDRs.
//   - Conversion webhooks, and all but the preferred version of a kind that only Options.Scheme defines.
//   - A CRD rule that calls Kubernetes' own CEL libraries, such as quantity, url or isSorted, once it has to run.
//   - Strategic merge patches of CRDs and APIServices.
//   - Tables, YAML replies, OpenAPI v2, OpenAPI for the kinds that client-go has types for,
//     and paths such as /healthz and /metrics.
//
// These differ from a cluster without an error:
//
//   - No other controller runs. A Deployment makes no pods, no status is filled in, a namespace gets
//     no ServiceAccount, and there is no "kubernetes" Service or default role. A pod goes with no
//     grace period. A reference to an owner that never existed is left alone.
//   - There is no authentication or authorisation. Webhook configurations, admission policies, quotas,
//     limit ranges, pod security labels and APIServices are stored and have no effect.
//   - Built-in kinds are checked for the common faults, so the fake accepts some objects that a server
//     refuses, and sends fewer warnings. Their status is not validated. Nodes, quotas, Leases, CSI and
//     flow-control objects, admission policies and in-tree cloud volumes get no defaults or checks
//     beyond their metadata. A Service may name any IPv4 address.
//   - A CRD's rules are not type-checked or costed when it is created, they compare sets and keyed
//     lists in order, and names that clash with another CRD's go unnoticed.
//   - CRDs and APIServices are themselves checked more loosely, and a wrong type in one is a 422.
//   - Reads are never stale, and watches send no periodic bookmarks.
package fake
