package main

import (
	"context"
	"io"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// exploredCommand installs a release, or uninstalls if that is empty.
func exploredCommand(cfg *rest.Config) (func(ctx context.Context, release string) error, error) {
	addon, err := newInstaller(cfg, io.Discard)
	addon.after = func(time.Duration) <-chan time.Time { return time.After(0) }
	return func(ctx context.Context, release string) error {
		if release == "" {
			return addon.uninstall(ctx)
		}
		return addon.install(ctx, release)
	}, err
}

// A ConfigMap says which command the user runs, until it succeeds.
func TestTheInstallerSurvivesEachFault(t *testing.T) {
	testsize.SkipUnderRace(t)
	wish := func(release string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "wish"}, Data: map[string]string{"release": release}}
	}
	step := func(name, release string) explore.Step {
		return explore.Step{Name: name, Do: func(ctx context.Context, user *rest.Config) error {
			_, err := corev1client.NewForConfigOrDie(user).ConfigMaps("default").Update(ctx, wish(release), metav1.UpdateOptions{})
			return err
		}}
	}
	explore.Test(t, explore.Scenario{
		Cluster: fake.Options{Objects: []runtime.Object{wish("v1")}, AutoReady: true},
		Start: func(live, _ *rest.Config) (func(context.Context) error, error) {
			command, err := exploredCommand(live)
			wishes := corev1client.NewForConfigOrDie(live).ConfigMaps("default")
			return func(ctx context.Context) error {
				current, err := wishes.Get(ctx, "wish", metav1.GetOptions{})
				if err != nil {
					return err
				}
				return command(ctx, current.Data["release"])
			}, err
		},
		// A plain run leaves out the upgrade, which takes most of the time.
		Steps: []explore.Step{step("upgrade", "v2"), step("uninstall", "")}[testsize.Of(1, 0):],
	})
}
