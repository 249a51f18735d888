package main

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/reconcile"
)

func tell(ctx context.Context, cfg *rest.Config, namespace string, out io.Writer) error {
	opts := reconcile.Options{FieldManager: "quickstart"}
	applier, err := reconcile.NewForConfig(cfg, opts)
	if err != nil {
		return err
	}
	onOldServer, err := reconcile.NewForConfig(refusingSSA(cfg), opts)
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(cfg)
	if err != nil {
		return err
	}
	desired := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        "settings",
			Annotations: map[string]string{"eno.azure.io/replace-when": "has(self.data.debug)"},
		},
		Data: map[string]string{"colour": "blue", "size": "small"},
	}
	n := narrator{out: out, configMaps: core.ConfigMaps(namespace), desired: desired}

	n.step(`Apply a ConfigMap with the annotation eno.azure.io/replace-when: "has(self.data.debug)".`)
	n.apply(ctx, applier)

	n.step("Apply it again. Nothing differs, so nothing is written.")
	n.apply(ctx, applier)

	n.step("Someone adds a note, and we change the colour. Server-side apply leaves their key alone.")
	n.someoneSets(ctx, "note", "hello")
	desired.Data["colour"] = "green"
	n.apply(ctx, applier)

	n.step("Someone adds debug. replace-when is now true, so a full update removes all that is not ours.")
	n.someoneSets(ctx, "debug", "on")
	n.apply(ctx, applier)

	n.step("The note is back, we drop the size, and we play a server without server-side apply. A three-way merge takes over.")
	n.someoneSets(ctx, "note", "hello")
	delete(desired.Data, "size")
	n.apply(ctx, onOldServer)

	n.step(`We change the colour and add replace: "true" beside replace-when. That is ambiguous, so nothing is written.`)
	desired.Data["colour"] = "red"
	desired.Annotations["eno.azure.io/replace"] = "true"
	n.applyAndFail(ctx, applier, annotations.ErrBothReplace)

	return n.err
}
