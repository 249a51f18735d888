package main

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
)

// startWithoutInformers never runs the controller's informers. Each pass fills their stores from a list.
func startWithoutInformers(live, cached *rest.Config) (func(context.Context) error, error) {
	c, err := newController(live, nil)
	core := corev1client.NewForConfigOrDie(cached)
	return func(ctx context.Context) error {
		namespaces, err := core.Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		configMaps, err := core.ConfigMaps("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		informers := c.factory.Core().V1()
		if err := errors.Join(fill(informers.Namespaces().Informer(), namespaces), fill(informers.ConfigMaps().Informer(), configMaps)); err != nil {
			return err
		}
		_, err = c.sync(ctx, "shop")
		return err
	}, err
}

func fill(informer cache.SharedIndexInformer, list runtime.Object) error {
	var items []any
	err := meta.EachListItem(list, func(item runtime.Object) error {
		items = append(items, item)
		return nil
	})
	return errors.Join(err, informer.GetStore().Replace(items, ""))
}

func TestTheControllerSurvivesEachFault(t *testing.T) {
	label := func(name, value string) explore.Step {
		return explore.Step{Name: name, Do: func(ctx context.Context, user *rest.Config) error {
			patch := []byte(`{"metadata":{"labels":{"` + teamLabel + `":` + value + `}}}`)
			_, err := corev1client.NewForConfigOrDie(user).Namespaces().Patch(ctx, "shop", types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}}
	}
	explore.Test(t, explore.Scenario{
		Cluster: fake.Options{Objects: []runtime.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}}},
		Start:   startWithoutInformers,
		Steps:   []explore.Step{label("label", `"web"`), label("relabel", `"ops"`), label("unlabel", "null")},
	})
}
