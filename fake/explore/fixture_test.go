package explore_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
)

// App is the parent of most reconcilers here.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AppSpec   `json:"spec"`
	Status AppStatus `json:"status,omitempty"`
}

type AppSpec struct {
	Size    int    `json:"size"`
	Version string `json:"version"`
}

type AppStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Phase              string             `json:"phase,omitempty"`
	Count              int64              `json:"count,omitempty"`
	Members            []string           `json:"members,omitempty"`
	Notes              map[string]string  `json:"notes,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

func (a *App) DeepCopyObject() runtime.Object {
	data, err := json.Marshal(a)
	utilruntime.Must(err)
	out := &App{}
	utilruntime.Must(json.Unmarshal(data, out))
	return out
}

const finalizer = "test.example/clean-up"

var appVersion = schema.GroupVersion{Group: "test.example", Version: "v1"}

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(s))
	s.AddKnownTypes(appVersion, &App{})
	metav1.AddToGroupVersion(s, appVersion)
	return s
}()

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: "default", Name: name} }

func newClient(cfg *rest.Config) client.Client {
	c, err := client.New(cfg, client.Options{Scheme: scheme})
	utilruntime.Must(err)
	return c
}

// clients are like a manager's: the embedded one reads from the cache, and live from the server.
type clients struct {
	client.Client
	live client.Client
}

type reconciler func(ctx context.Context, c clients, app *App) error

// onApp is a scenario that starts with the App "shop".
func onApp(reconcile reconciler, steps ...explore.Step) explore.Scenario {
	return onAppWithMemory(func() reconciler { return reconcile }, steps...)
}

func onAppWithMemory(start func() reconciler, steps ...explore.Step) explore.Scenario {
	return explore.Scenario{
		Cluster: fake.Options{Scheme: scheme, AutoReady: true, Objects: []runtime.Object{
			&App{ObjectMeta: named("shop"), Spec: AppSpec{Size: 2, Version: "v1"}},
		}},
		Start: func(live, cached *rest.Config) (func(context.Context) error, error) {
			c, reconcile := clients{newClient(cached), newClient(live)}, start()
			return func(ctx context.Context) error {
				app := &App{}
				if err := c.Get(ctx, key("shop"), app); err != nil {
					return client.IgnoreNotFound(err)
				}
				return reconcile(ctx, c, app)
			}, nil
		},
		Steps: steps,
	}
}

func step(name string, do func(context.Context, client.Client) error) explore.Step {
	return explore.Step{Name: name, Do: func(ctx context.Context, user *rest.Config) error { return do(ctx, newClient(user)) }}
}

func editApp(name, spec string) explore.Step {
	return step(name, func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, &App{ObjectMeta: named("shop")}, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
	})
}

var (
	upgrade      = editApp("upgrade", `{"version":"v2"}`)
	upgradeAgain = editApp("upgrade again", `{"version":"v3"}`)
	grow         = editApp("grow", `{"size":3}`)
	shrink       = editApp("shrink", `{"size":1}`)
	remove       = step("delete", func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, &App{ObjectMeta: named("shop")})
	})
)

func owned[T client.Object](app *App, obj T) T {
	utilruntime.Must(controllerutil.SetControllerReference(app, obj, scheme))
	return obj
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"value": value}}
}

func secret(name, password string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"password": []byte(password)}}
}

func claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

func service() *corev1.Service {
	return &corev1.Service{ObjectMeta: named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
}

// getOrCreate leaves the stored object in obj.
func getOrCreate(ctx context.Context, c client.Client, obj client.Object) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
		return err
	}
	return c.Create(ctx, obj)
}

func template(version string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "shop"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "shop:" + version}}},
	}
}

func generatedPod(app *App) *corev1.Pod {
	t := template(app.Spec.Version)
	return owned(app, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "shop-", Labels: t.Labels}, Spec: t.Spec})
}

func ensureConfigMap(ctx context.Context, c client.Client, app *App, name, value string) error {
	obj := &corev1.ConfigMap{ObjectMeta: named(name)}
	_, err := controllerutil.CreateOrUpdate(ctx, c, obj, func() error {
		owned(app, obj).Data = map[string]string{"value": value}
		return nil
	})
	return err
}

func ensureDeployment(ctx context.Context, c client.Client, app *App, annotations map[string]string) (*appsv1.Deployment, error) {
	web := &appsv1.Deployment{ObjectMeta: named("shop")}
	_, err := controllerutil.CreateOrPatch(ctx, c, web, func() error {
		owned(app, web).Spec.Template = template(app.Spec.Version)
		web.Spec.Template.Annotations = annotations
		web.Spec.Selector = &metav1.LabelSelector{MatchLabels: web.Spec.Template.Labels}
		return nil
	})
	return web, err
}

func ensureFinalizer(ctx context.Context, c client.Client, app *App) error {
	if !controllerutil.AddFinalizer(app, finalizer) {
		return nil
	}
	return c.Update(ctx, app)
}

func dropFinalizer(ctx context.Context, c client.Client, app *App) error {
	controllerutil.RemoveFinalizer(app, finalizer)
	return client.IgnoreNotFound(c.Update(ctx, app))
}

// setStatus writes the status if edit changes it.
func setStatus(ctx context.Context, c client.Client, app *App, edit func(*AppStatus)) error {
	before := app.DeepCopyObject().(*App)
	if app.Status.Notes == nil {
		app.Status.Notes = map[string]string{}
	}
	edit(&app.Status)
	if equality.Semantic.DeepEqual(before.Status, app.Status) {
		return nil
	}
	return c.Status().Update(ctx, app)
}

func member(i int) string { return fmt.Sprint("shop-", i) }

// exhibit is a reconciler with one bug, and its corrected twin.
type exhibit struct {
	scenario func(buggy bool) explore.Scenario
	// want has a line for each finding of the buggy one.
	want []string
}

var lineNumber = regexp.MustCompile(`\.go:\d+`)

func summarize(report explore.Report) (lines []string) {
	for _, f := range report.Findings {
		problem := lineNumber.ReplaceAllString(strings.ReplaceAll(f.Problem, "\n", "; "), ".go")
		lines = append(lines, strings.Join([]string{f.Step, f.Request, f.Fault, problem}, " | "))
	}
	return lines
}

func mustExplore(t testing.TB, s explore.Scenario) []string {
	t.Helper()
	report, err := explore.Run(t.Context(), s)
	require.NoError(t, err)
	assert.Positive(t, report.Runs)
	return summarize(report)
}

func checkExhibits(t *testing.T, exhibits map[string]exhibit) {
	for name, e := range exhibits {
		t.Run(name+"/buggy", func(t *testing.T) {
			require.NotEmpty(t, e.want)
			assert.Equal(t, e.want, mustExplore(t, e.scenario(true)))
		})
		t.Run(name+"/corrected", func(t *testing.T) { assert.Empty(t, mustExplore(t, e.scenario(false))) })
	}
}
