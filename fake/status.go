package fake

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/fake/internal/rollout"
)

// SetReady gives a live object the status that a cluster's controllers write when they succeed.
// obj gives only the kind, namespace and name, and is not changed. The write is neither logged nor
// intercepted, and no admission webhook sees it.
//
//   - A Deployment, StatefulSet, DaemonSet, ReplicaSet or ReplicationController has rolled out its
//     current generation, and all its replicas are available.
//   - A Job is complete, and a Pod is running and ready.
//   - A PersistentVolumeClaim is bound, and a PersistentVolume is available or bound.
//   - An Ingress, or a Service of type LoadBalancer, has an address.
//   - A CRD is established, and an APIService is available.
//   - A custom resource has the condition Ready for its current generation.
//
// For an absent object, apierrors.IsNotFound is true of the error. It is also an error if the kind
// has no such status, as a ConfigMap has none, or if the status is refused: by a schema or, with
// Options.Envtest, because a Job that has ended cannot end in another way.
func (c *Cluster) SetReady(obj runtime.Object) error { return c.server.Finish(obj, rollout.Ready) }

// SetFailed is like [Cluster.SetReady], for controllers that give up.
//
//   - A Deployment has exceeded its progress deadline. The other kinds with replicas have no
//     deadline, so they just have no ready replica.
//   - A Job, a Pod or a PersistentVolume has failed, and a PersistentVolumeClaim is lost.
//   - An Ingress or a Service has no address.
//   - A CRD's names are not accepted, and an APIService is not available.
//   - A custom resource has the condition Stalled, and Ready is false.
func (c *Cluster) SetFailed(obj runtime.Object) error { return c.server.Finish(obj, rollout.Failed) }
