package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/kconverge/kconverge/reconcile"
)

const (
	teamLabel     = "example.com/team"
	configMapName = "team"
)

// controller keeps a ConfigMap in each namespace that has the team label. Its queue holds namespaces.
type controller struct {
	factory    informers.SharedInformerFactory
	namespaces corev1listers.NamespaceLister
	configMaps corev1listers.ConfigMapLister
	queue      workqueue.TypedRateLimitingInterface[string]
	applier    *reconcile.Applier
}

func newController(cfg *rest.Config, observe func(context.Context, reconcile.Result, error)) (*controller, error) {
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	c := &controller{
		factory:    factory,
		namespaces: factory.Core().V1().Namespaces().Lister(),
		configMaps: factory.Core().V1().ConfigMaps().Lister(),
	}
	c.applier, err = reconcile.NewForConfig(cfg, reconcile.Options{
		FieldManager: "team-controller",
		Cache:        reconcile.Cache{Kinds: []reconcile.Object{&corev1.ConfigMap{}}, Get: c.getCached},
		Observe:      observe,
	})
	return c, err
}

// getCached is asked only for the kinds in Cache.Kinds. For an absent object it must return NotFound, as a lister does.
func (c *controller) getCached(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
	cached, err := c.configMaps.ConfigMaps(key.Namespace).Get(key.Name)
	if err == nil {
		cached.DeepCopyInto(into.(*corev1.ConfigMap))
	}
	return err
}

// run works until ctx ends.
func (c *controller) run(ctx context.Context) error {
	c.queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer c.queue.ShutDown()
	for _, informer := range []cache.SharedIndexInformer{
		c.factory.Core().V1().Namespaces().Informer(), c.factory.Core().V1().ConfigMaps().Informer(),
	} {
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: c.enqueue, UpdateFunc: func(_, obj any) { c.enqueue(obj) }, DeleteFunc: c.enqueue,
		}); err != nil {
			return err
		}
	}
	c.factory.Start(ctx.Done())
	defer c.factory.Shutdown()
	c.factory.WaitForCacheSync(ctx.Done())
	context.AfterFunc(ctx, c.queue.ShutDown)
	for {
		namespace, stopped := c.queue.Get()
		if stopped {
			return nil
		}
		c.process(ctx, namespace)
	}
}

func (c *controller) enqueue(obj any) {
	switch name, err := cache.DeletionHandlingObjectToName(obj); {
	case err == nil && name.Namespace == "":
		c.queue.Add(name.Name)
	case err == nil && name.Name == configMapName:
		c.queue.Add(name.Namespace)
	}
}

func (c *controller) process(ctx context.Context, namespace string) {
	defer c.queue.Done(namespace)
	result, err := c.sync(ctx, namespace)
	if err != nil && !reconcile.IsTerminal(err) {
		c.queue.AddRateLimited(namespace)
		return
	}
	c.queue.Forget(namespace)
	if result.RequeueAfter > 0 {
		c.queue.AddAfter(namespace, result.RequeueAfter)
	}
}

func (c *controller) sync(ctx context.Context, name string) (reconcile.Result, error) {
	namespace, err := c.namespaces.Get(name)
	isTerminating := err == nil && namespace.DeletionTimestamp != nil
	if apierrors.IsNotFound(err) || isTerminating {
		// The ConfigMap goes with its namespace.
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	desired := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: configMapName}}
	if team, ok := namespace.Labels[teamLabel]; ok {
		desired.Data = map[string]string{"team": team}
		return c.applier.Apply(ctx, desired, reconcile.WithOwner(namespace))
	}
	// Delete always asks the server, and refuses another's object, so look before calling it.
	if live, _ := c.configMaps.ConfigMaps(name).Get(configMapName); live != nil && metav1.IsControlledBy(live, namespace) {
		return c.applier.Delete(ctx, desired, reconcile.WithOwner(namespace))
	}
	return reconcile.Result{}, nil
}
