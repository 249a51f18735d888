package observe

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/shape"
)

type object = map[string]any

var serviceKind = schema.GroupVersionKind{Version: "v1", Kind: "Service"}

// scene is one Service, a cache that shows what the test says, and a clock.
type scene struct {
	Subject
	t   *testing.T
	now memory.Moment
	// shown is what the cache has, and err how it fails.
	shown object
	err   error
}

func typedForm() intent.Object { return &corev1.Service{} }

func metadataForm() intent.Object {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}}
}

func newScene(t *testing.T, form intent.Object) *scene {
	s := &scene{t: t}
	observer, err := New(Cache{Kinds: []intent.Object{form}, Get: func(_ context.Context, key types.NamespacedName, into intent.Object) error {
		switch {
		case s.err != nil:
			return s.err
		case s.shown == nil:
			return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
		default:
			return runtime.DefaultUnstructuredConverter.FromUnstructured(jsonval.Copy(s.shown), into)
		}
	}}, scheme.Scheme)
	require.NoError(t, err)
	observer.now = func() memory.Moment { return s.now }
	s.Subject = observer.Of(intent.Identity{Kind: serviceKind, Namespace: "shop", Name: "web"})
	return s
}

// cached has the cache show an object, and reads it.
func (s *scene) cached(obj object) *Snapshot {
	s.shown = obj
	return s.FromCache(s.t.Context())
}

func entry(manager, operation string, specFields ...string) object {
	spec := object{}
	for _, name := range specFields {
		spec["f:"+name] = object{}
	}
	return object{"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": object{"f:spec": spec}}
}

// service is a revision of the object, whose externalName we have applied.
func service(uid string, version int, externalName string) object {
	return object{
		"apiVersion": "v1", "kind": "Service", "spec": object{"externalName": externalName}, "status": object{"loadBalancer": object{}},
		"metadata": object{
			"namespace": "shop", "name": "web", "uid": uid, "resourceVersion": strconv.Itoa(version),
			"managedFields": []any{entry("shop", "Apply", "externalName")},
		},
	}
}

func withOwners(obj object, entries ...any) object {
	return jsonval.With(obj, entries, "metadata", "managedFields")
}

func withStatus(obj object) object {
	return jsonval.With(obj, []any{object{"ip": "192.0.2.1"}}, "status", "loadBalancer", "ingress")
}

func (s *scene) wanting(externalName string, directives map[string]string) (*intent.Intent, *intent.Decision) {
	desired := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.ServiceSpec{ExternalName: externalName}}
	draft, err := (&intent.Config{Scheme: scheme.Scheme, Manager: "shop"}).Parse(desired, intent.Apply, intent.Options{Directives: &directives})
	require.NoError(s.t, err)
	in, err := draft.Place(cluster.Resource{Namespaced: true})
	require.NoError(s.t, err)
	decision, err := in.Decide(s.t.Context(), annotations.State{})
	require.NoError(s.t, err)
	return in, &decision
}

func (s *scene) read(obj object) { s.NoteRead(OnServer(obj)) }

func (s *scene) wrote(before, after object) { s.NoteWrite(OnServer(before), OnServer(after)) }

// applied is a write that leaves the object as wanted.
func (s *scene) applied(before, after object, awaitsOthers bool) {
	s.wrote(before, after)
	in, decision := s.wanting(jsonval.String(after, "spec", "externalName"), nil)
	s.Remember(Finding{Intent: in, Decision: decision, Live: OnServer(after), Written: true, AwaitsOthers: awaitsOthers})
}

func (s *scene) recalls(externalName string, shown object) bool {
	in, decision := s.wanting(externalName, nil)
	return s.Recall(in, decision, s.cached(shown))
}

var first, second, third = service("a", 1, "one"), service("a", 2, "two"), service("a", 3, "three")

func TestWhenTheCacheIsReadAtAll(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*scene)
		shown  object
		isRead bool
	}{
		"nothing is known":                   {func(*scene) {}, first, true},
		"nothing is known, and it is absent": {func(*scene) {}, nil, true},
		"the cache fails":                    {func(s *scene) { s.err = errors.New("not started") }, first, false},
		"it has no uid":                      {func(*scene) {}, service("", 1, "one"), false},
		"it has another name":                {func(*scene) {}, jsonval.With(first, "other", "metadata", "name"), false},
		"it lacks what we created":           {func(s *scene) { s.wrote(nil, first) }, nil, false},
		"it has an earlier namesake":         {func(s *scene) { s.wrote(nil, first) }, service("earlier", 1, "one"), false},
		"it has what we created":             {func(s *scene) { s.wrote(nil, first) }, first, true},
		"it has skipped what we created":     {func(s *scene) { s.wrote(nil, first) }, second, true},
		"it has shown it, and now lacks it":  {func(s *scene) { s.wrote(nil, first); s.cached(first) }, nil, true},
		"it has what we replaced":            {func(s *scene) { s.wrote(first, second) }, first, false},
		"it is two writes behind":            {func(s *scene) { s.wrote(first, second); s.wrote(second, third) }, first, false},
		"a write changed nothing":            {func(s *scene) { s.wrote(first, first) }, first, true},
		"a write's outcome is unknown":       {func(s *scene) { s.NoteUnknownOutcome(OnServer(first)) }, second, false},
		"that write did not happen":          {func(s *scene) { s.NoteUnknownOutcome(OnServer(first)); s.read(first) }, first, true},
		"that write did happen":              {func(s *scene) { s.NoteUnknownOutcome(OnServer(first)); s.read(second) }, first, false},
		"the server says that it is gone":    {func(s *scene) { s.read(nil) }, first, false},
		"what we knew has expired":           {func(s *scene) { s.wrote(first, second); s.now += 2 * memory.Lifetime }, first, true},
	} {
		s := newScene(t, typedForm())
		tc.before(s)
		assert.Equal(t, tc.isRead, s.cached(tc.shown) != nil, name)
	}
}

func TestWhatIsRecalled(t *testing.T) {
	later := service("a", 2, "one")
	shared := withOwners(later, entry("shop", "Apply", "externalName"), entry("other", "Apply", "externalName"))
	for name, tc := range map[string]struct {
		form         intent.Object
		awaitsOthers bool
		// seen is what the cache shows of the revision that we wrote.
		seen, shown object
		want        bool
	}{
		"the revision that we wrote":          {form: typedForm(), shown: first, want: true},
		"its metadata":                        {form: metadataForm(), shown: first, want: true},
		"the metadata of a later one":         {form: metadataForm(), shown: later},
		"a status write":                      {form: typedForm(), shown: withStatus(later), want: true},
		"a status write after we have looked": {form: typedForm(), seen: first, shown: withStatus(later), want: true},
		"drift":                               {form: typedForm(), seen: first, shown: second},
		"a namesake with the same content":    {form: typedForm(), seen: first, shown: service("b", 1, "one")},
		"other owners":                        {form: typedForm(), seen: first, shown: shared},
		"owners that were wiped":              {form: typedForm(), seen: first, shown: withOwners(later)},
		"owners that the cache strips":        {form: typedForm(), seen: withOwners(first), shown: withOwners(later), want: true},
		"stripped owners that may have let go": {
			form: typedForm(), awaitsOthers: true, seen: withOwners(first), shown: withOwners(later),
		},
		"a field that the cache drops": {
			form: typedForm(), seen: jsonval.Without(first, "spec"), shown: withStatus(jsonval.Without(later, "spec")), want: true,
		},
	} {
		s := newScene(t, tc.form)
		s.applied(nil, first, tc.awaitsOthers)
		if tc.seen != nil {
			require.True(t, s.recalls("one", tc.seen), name)
		}
		assert.Equal(t, tc.want, s.recalls("one", tc.shown), name)
		assert.False(t, s.recalls("another wish", tc.shown), name)
		s.now += 2 * memory.Lifetime
		assert.False(t, s.recalls("one", tc.shown), "%s, once it has expired", name)
	}
}

func TestDriftShowsAfterTheCacheHasStoppedBeingChecked(t *testing.T) {
	s := newScene(t, typedForm())
	version := 1
	for ; !s.form.usuallyShowsAll(); version++ {
		require.Less(t, version, 100)
		s.applied(nil, service("a", version, "one"), false)
		require.True(t, s.recalls("one", service("a", version, "one")))
	}
	s.applied(nil, service("a", version, "one"), false)
	assert.True(t, s.recalls("one", service("a", version, "one")))
	assert.True(t, s.recalls("one", withStatus(service("a", version+1, "one"))))
	assert.False(t, s.recalls("one", service("a", version+2, "drifted")))
}

func TestExpressionsAreRecalledOnlyForTheRevisionThatTheyRanOn(t *testing.T) {
	for expression, want := range map[string]bool{
		"has(self.spec.unknown)": true, "now > timestamp('2030-01-01T00:00:00Z')": false, "has(parent.spec)": false, "has(composition.spec)": false,
	} {
		s := newScene(t, metadataForm())
		in, decision := s.wanting("one", map[string]string{"replace-when": expression})
		s.Remember(Finding{Intent: in, Decision: decision, Live: OnServer(first), Written: true})
		assert.Nil(t, s.RecallDecided(in, s.cached(first)), "they have not seen the reply")
		s.Remember(Finding{Intent: in, Decision: decision, Live: OnServer(first)})
		assert.Equal(t, want, s.RecallDecided(in, s.cached(first)) != nil, expression)
		assert.Nil(t, s.RecallDecided(in, s.cached(service("a", 2, "one"))))
		other, _ := s.wanting("one", map[string]string{"replace-when": "true"})
		assert.Nil(t, s.RecallDecided(other, s.cached(first)))
	}
}

func TestExpressionsOnACachedCopyAreRecalledUntilTheCacheIsSeenToHideFields(t *testing.T) {
	s := newScene(t, typedForm())
	in, decision := s.wanting("one", map[string]string{"replace-when": "has(self.spec.type)"})
	s.Remember(Finding{Intent: in, Decision: decision, Live: OnServer(first), Written: true})
	require.True(t, s.Recall(in, decision, s.cached(first)))
	assert.NotNil(t, s.RecallDecided(in, s.cached(first)))
	assert.Nil(t, s.RecallDecided(in, s.cached(withStatus(service("a", 2, "one")))), "they may read the status")

	s.form.noteComparison(false)
	assert.Nil(t, s.RecallDecided(in, s.cached(first)))
}

func TestAnUnstructuredCachesObjectIsCopiedOnlyForACallerThatMayChangeIt(t *testing.T) {
	informers := service("a", 1, "one")
	cached := &Snapshot{source: unstructuredCache, kind: serviceKind, stored: &unstructured.Unstructured{Object: informers}}
	jsonval.Map(cached.Release(), "spec")["externalName"] = "released"
	jsonval.Map(cached.Copy(), "spec")["externalName"] = "copied"
	assert.Equal(t, first, informers)
	assert.Equal(t, first, cached.Object())
}

func TestOnlyOurOwnWritesKeepAnObjectCurrent(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*scene)
		want   bool
	}{
		"two writes of ours":      {func(s *scene) { s.wrote(first, second); s.wrote(second, third) }, true},
		"ours, of the status":     {func(s *scene) { s.NoteStatusWrite(OnServer(first), OnServer(second)); s.wrote(second, third) }, false},
		"theirs, and then ours":   {func(s *scene) { s.read(first); s.wrote(second, third) }, false},
		"ours, and then theirs":   {func(s *scene) { s.wrote(first, second); s.read(third) }, false},
		"theirs between our two":  {func(s *scene) { s.wrote(first, second); s.wrote(service("a", 9, "x"), third) }, false},
		"a write without a reply": {func(s *scene) { s.NoteUnknownOutcome(OnServer(first)); s.read(third) }, false},
	} {
		s := newScene(t, typedForm())
		tc.before(s)
		assert.Equal(t, tc.want, s.IsCurrent("1", OnServer(third)), name)
		assert.True(t, s.IsCurrent("3", OnServer(third)), name)
	}
}

func TestAbsenceIsTrustedOnceTheServerHasConfirmedIt(t *testing.T) {
	s := newScene(t, typedForm())
	assert.False(t, s.TrustsAbsence(s.cached(nil)), "the cache may be filtered")
	s.read(nil)
	assert.True(t, s.TrustsAbsence(s.cached(nil)))
	assert.True(t, s.TrustsAbsence(OnServer(nil)))
}

func TestWhatExpressionsMaySee(t *testing.T) {
	for name, tc := range map[string]struct {
		form            intent.Object
		onServer, shown object
		want            bool
	}{
		"the whole object":                       {form: typedForm(), shown: first, want: true},
		"its metadata":                           {form: metadataForm(), onServer: first, shown: first},
		"it lacks a field that has an owner":     {form: typedForm(), shown: jsonval.Without(first, "spec")},
		"it lacks a default that the server has": {form: typedForm(), onServer: jsonval.With(first, "ExternalName", "spec", "type"), shown: first},
		"it has no managedFields":                {form: typedForm(), shown: withOwners(first)},
		"it has none, and is proven complete":    {form: typedForm(), onServer: first, shown: withOwners(first), want: true},
		"it has none, and differs from before":   {form: typedForm(), onServer: first, shown: jsonval.Without(withOwners(first), "spec")},
	} {
		s := newScene(t, tc.form)
		if tc.onServer != nil {
			s.read(tc.onServer)
		}
		assert.Equal(t, tc.want, s.TrustsForExpressions(s.cached(tc.shown)), name)
	}
}

func TestWhichPlansOnACachedObjectAreTrusted(t *testing.T) {
	hidden := withOwners(first, entry("shop", "Apply", "externalName"), entry("other", "Update", "sessionAffinityConfig"))
	for name, tc := range map[string]struct {
		before           func(*scene)
		shown            object
		wish             string
		strategy         engine.Strategy
		verdict, request bool
	}{
		"an apply":                    {shown: first, wish: "two", verdict: true, request: true},
		"nothing to do":               {shown: first, wish: "one", verdict: true, request: true},
		"an apply without the owners": {shown: withOwners(first), wish: "two", request: true},
		"an apply beside a hidden field": {
			shown: hidden, wish: "two", verdict: true,
		},
		"nothing to do, but we wrote something else since": {
			before: func(s *scene) { s.applied(second, third, false) }, shown: first, wish: "one", request: true,
		},
		"a replace from a Go type": {shown: first, wish: "two", strategy: engine.Replace, verdict: true},
		"a replace from a Go type that is proven to hide nothing": {
			before: func(s *scene) { s.wrote(nil, first) }, shown: first, wish: "two", strategy: engine.Replace, verdict: true, request: true,
		},
		"the same after a status write": {
			before: func(s *scene) { s.wrote(nil, first) }, shown: withStatus(service("a", 2, "one")),
			wish: "two", strategy: engine.Replace, verdict: true, request: true,
		},
		"the same after a write that gave a hidden field an owner": {
			before: func(s *scene) { s.wrote(nil, first) }, wish: "two", strategy: engine.Replace, verdict: true,
			shown: withOwners(service("a", 2, "one"), entry("shop", "Apply", "externalName"), entry("other", "Update", "loadBalancerIP")),
		},
		"a replace from a Go type that hid something": {
			before: func(s *scene) { s.wrote(nil, jsonval.With(first, "x", "spec", "fromTheFuture")) },
			shown:  first, wish: "two", strategy: engine.Replace, verdict: true,
		},
		"a replace beside a hidden field": {shown: hidden, wish: "two", strategy: engine.Replace},
	} {
		s := newScene(t, typedForm())
		if tc.before != nil {
			tc.before(s)
		}
		in, _ := s.wanting(tc.wish, nil)
		desired, err := in.Manifest()
		require.NoError(t, err)
		live := s.cached(tc.shown)
		plan, err := engine.Compute(engine.Input{
			Type: shape.BuiltIn(serviceKind), Kind: serviceKind.GroupKind(), Desired: desired, Live: live.Object(), Strategy: tc.strategy, Manager: "shop",
		})
		require.NoError(t, err, name)
		planned := Planned{Intent: in, Strategy: annotations.SSA, Live: live, Plan: plan, StatusIsApart: true}
		if tc.strategy == engine.Replace {
			planned.Strategy = annotations.Replace
		}
		assert.Equal(t, tc.verdict, s.TrustsVerdict(planned), "%s: the verdict", name)
		assert.Equal(t, tc.request, s.TrustsRequest(planned), "%s: the request", name)
		planned.Live = OnServer(tc.shown)
		assert.True(t, s.TrustsVerdict(planned) && s.TrustsRequest(planned), "%s, from the server", name)
	}
}

func TestALoopIsFiveWritesOfTheSameFieldsWithinAMinute(t *testing.T) {
	for name, tc := range map[string]struct {
		apart time.Duration
		paths string
		want  bool
	}{
		"five":                  {15 * time.Second, "aaaaa", true},
		"four":                  {time.Second, "aaaa", false},
		"too slowly":            {16 * time.Second, "aaaaaaa", false},
		"another field between": {time.Second, "aaabaaaa", false},
	} {
		s, loops := newScene(t, typedForm()), false
		in, _ := s.wanting("one", nil)
		for _, path := range tc.paths {
			s.now += tc.apart
			loops = s.CountWrite(in, []engine.Change{{Path: string(path)}})
		}
		assert.Equal(t, tc.want, loops, name)
	}
}

func TestBadCaches(t *testing.T) {
	get := func(context.Context, types.NamespacedName, intent.Object) error { return nil }
	for words, cache := range map[string]Cache{
		"only one of Get and Kinds": {Get: get},
		"Kinds[0] is nil":           {Get: get, Kinds: []intent.Object{nil}},
		"no kind":                   {Get: get, Kinds: []intent.Object{&unstructured.Unstructured{}}},
		"metadata only":             {Get: get, Kinds: []intent.Object{&metav1.PartialObjectMetadata{}}},
	} {
		_, err := New(cache, scheme.Scheme)
		require.ErrorContains(t, err, words)
	}
}
