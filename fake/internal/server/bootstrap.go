package server

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/rbac"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// bootstrap adds what kube-apiserver creates when it starts. A seed of the same name takes precedence.
func (s *Server) bootstrap() error {
	template, err := bootstrapped()
	if err != nil {
		return err
	}
	for _, key := range template.Find(func(key store.Key, _ kind.Object) bool { return s.store.Get(key) == nil }) {
		obj := kind.Copy(template.Get(key))
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
		s.store.Put(key, obj)
	}
	return nil
}

// bootstrapped holds those objects. They are created once in a process, since copying them is much faster.
var bootstrapped = sync.OnceValues(func() (*store.Store, error) {
	objects := []runtime.Object{&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "kubernetes", Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"}},
		Spec: corev1.ServiceSpec{
			ClusterIP: "10.0.0.1", Ports: []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(6443)}},
		},
	}}
	for _, name := range []string{"system-cluster-critical", "system-node-critical"} {
		objects = append(objects, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: builtin.SystemPriorities[name]})
	}
	for _, obj := range rbac.Defaults() {
		objects = append(objects, obj)
	}
	s := New(Options{})
	return s.store, s.seedAll(objects, apiServer)
})
