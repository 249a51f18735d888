package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

var keepPassword = reconcile.WithSetIfAbsent("data.password")

// login is an immutable Secret with a generated password.
type login struct {
	*e2e.Cluster
	e2e.Strategy
	secret *unstructured.Unstructured
	// later is an option for the next object of that name, or nil.
	later reconcile.Option
}

func newLogin(c *e2e.Cluster, s e2e.Strategy) login {
	l := login{Cluster: c, Strategy: s, secret: c.Manifest("Secret", `{}`)}
	l.restarted().Must(reconcile.Created, l.version("ann", "the-first"), keepPassword)
	return l
}

func (l login) restarted() *e2e.Applier { return l.Applier(l.Options(reconcile.Options{})) }

func (l login) version(user, password string) *unstructured.Unstructured {
	return l.Mark(e2e.Recreatable(l.Edit(l.secret, `{immutable: true, stringData: {user: `+user+`, password: `+password+`}}`)))
}

func (l login) requirePassword(password string) {
	l.T.Helper()
	l.Wants(l.secret, `data: {password: `+e2e.Encode(password)+`}`)
}

// interrupt leaves a recreate between its delete and its create.
func (l login) interrupt(opts ...reconcile.Option) {
	l.Patch(l.secret, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
	l.restarted().Must(reconcile.Deleted, l.version("bob", "second"), append(opts, keepPassword)...)
	l.Patch(l.secret, "someone", `metadata: {finalizers: null}`)
}

func TestKeptValuesOutliveACrashAfterEachWrite(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		const writesOfARecreate = 6
		for count := 1; count <= writesOfARecreate; count++ {
			l, set := newLogin(c, s), c.Manifest("StatefulSet", `spec: {serviceName: a}`)
			l.restarted().Must(reconcile.Created, s.Mark(set))
			c.Patch(set, "autoscaler", `spec: {replicas: 7}`, "scale")
			for _, desired := range []*unstructured.Unstructured{l.version("bob", "second"), s.Mark(e2e.Recreatable(c.Edit(set, `spec: {serviceName: b}`)))} {
				dying := l.restarted()
				dying.DieAfterWrite(count)
				_, err := dying.Apply(t.Context(), desired, keepPassword)
				require.Error(t, err, count)
				for _, stored := range c.StoredValues(c.Namespace) {
					assert.Equal(t, desired.GetKind() == "Secret", stored.GetKind() == "Secret")
				}

				_, err = l.restarted().Apply(t.Context(), desired, keepPassword)
				require.NoError(t, err, count)
				c.RequireNoTrace(desired)
				a := l.restarted()
				a.Must(reconcile.Unchanged, desired, keepPassword)
				assert.Equal(t, []string{"GET"}, a.Requests(), count)
			}
			c.Wants(l.secret, `data: {user: `+e2e.Encode("bob")+`, password: `+e2e.Encode("the-first")+`}`)
			c.Wants(set, `spec: {serviceName: b, replicas: 7}`)
		}
	})
}

func TestARecreateEndsAtRest(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		l := newLogin(c, s)
		cache := c.Snapshot(l.secret)
		a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(l.secret)}))
		cache.Sync()
		planned, err := a.Plan(t.Context(), l.version("bob", "second"), keepPassword)
		require.NoError(t, err)
		require.Empty(t, a.Writes())

		result := a.Must(reconcile.Recreated, l.version("bob", "second"), keepPassword)
		assert.Equal(t, planned.Changes, result.Changes)
		assert.Equal(t, c.Get(l.secret), result.Object)
		assert.Empty(t, result.Warnings)
		c.RequireNoTrace(l.secret)
		cache.Sync()
		a.Requests()
		a.Must(reconcile.Unchanged, l.version("bob", "third"), keepPassword)
		assert.Empty(t, a.Requests())
	})
}

func TestAPasswordOutlivesARecreateWhoseDirectiveIsWithdrawn(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		l := newLogin(c, s)
		l.interrupt()
		l.restarted().Must(reconcile.Created, e2e.Annotated(l.version("ann", "third"), "recreate", "false"), keepPassword)
		l.requirePassword("the-first")
		c.RequireNoTrace(l.secret)
	})
}

func TestKeptValuesNeverReachAnUnrelatedObject(t *testing.T) {
	for name, story := range map[string]func(l *login){
		"the absent object is deleted": func(l *login) {
			l.interrupt()
			l.restarted().Deletes(reconcile.Unchanged, l.secret)
			l.RequireNoTrace(l.secret)
		},
		"the terminating object is deleted": func(l *login) {
			l.Patch(l.secret, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
			l.restarted().Must(reconcile.Deleted, l.version("bob", "second"), keepPassword)
			l.restarted().Deletes(reconcile.Skipped, l.secret)
			l.restarted().Must(reconcile.Skipped, l.version("bob", "second"), keepPassword)
			l.Patch(l.secret, "someone", `metadata: {finalizers: null}`)
		},
		"the change is taken back before the delete": func(l *login) {
			dying := l.restarted()
			dying.DieAfterWrite(2)
			_ = dying.Refuses(l.version("bob", "second"), nil, keepPassword)
			require.Len(l.T, l.StoredValues(l.Namespace), 1)
			l.restarted().Must(reconcile.Updated, l.version("ann", "second"), keepPassword)
			l.Delete(l.secret)
		},
		"someone else creates the object": func(l *login) {
			l.interrupt()
			l.Create(l.Edit(l.secret, `stringData: {password: theirs}`), "someone")
			l.restarted().Must(reconcile.Updated, l.version("bob", "second"), keepPassword)
			l.Delete(l.secret)
		},
		"another manager applies it": func(l *login) {
			l.interrupt()
			l.later = reconcile.WithFieldManager("another")
		},
		"it has another owner": func(l *login) {
			owner := l.Owner()
			l.interrupt(reconcile.WithOwner(owner))
			require.Equal(l.T, owner.GetUID(), l.StoredValues(l.Namespace)[0].GetOwnerReferences()[0].UID, "they go with their owner")
			l.later = reconcile.WithOwner(l.Owner())
		},
	} {
		t.Run(name, func(t *testing.T) {
			e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				l := newLogin(c, s)
				story(&l)
				l.restarted().Must(reconcile.Created, l.version("bob", "fresh"), l.later, keepPassword)
				l.requirePassword("fresh")
				c.RequireNoTrace(l.secret)
			})
		})
	}
}

func TestRecreateIsRefusedIfItsValuesCannotBeStored(t *testing.T) {
	admin := e2e.OnReal(t)
	for _, s := range e2e.Strategies {
		for _, verbs := range [][]string{{"list"}, {"get", "delete"}, {"get", "create"}} {
			c := *admin
			c.Config = testenv.Restricted(t, admin.Config, c.Namespace,
				rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"statefulsets"}, Verbs: []string{"*"}},
				rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: verbs})
			a, set := c.Applier(s.Options(reconcile.Options{})), c.Manifest("StatefulSet", `spec: {serviceName: a}`)
			a.Must(reconcile.Created, s.Mark(e2e.Recreatable(set)))
			a.Must(reconcile.Recreated, s.Mark(e2e.Recreatable(c.Edit(set, `spec: {serviceName: b}`))))

			c.Patch(set, "autoscaler", `spec: {replicas: 7}`, "scale")
			err := survives(&c, s, set, e2e.Words("get, create and delete", "configmaps", c.Namespace))
			require.ErrorAs(t, err, new(*reconcile.ImmutableError))
			c.RequireNoTrace(set)

			a.Must(reconcile.Recreated, s.Mark(e2e.Recreatable(e2e.With(set, int64(7), "spec", "replicas"))))
			a.Deletes(reconcile.Deleted, set)
			a.Deletes(reconcile.Unchanged, set)
		}
	}
}

func TestKeptValuesOfAClusterScopedObject(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		class := func(provisioner, id string) *unstructured.Unstructured {
			return s.Mark(e2e.Recreatable(&unstructured.Unstructured{Object: e2e.Parse(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass,
  metadata: {name: `+c.Namespace+`}, provisioner: `+provisioner+`, parameters: {id: `+id+`}}`)}))
		}
		apply := func(action reconcile.Action, desired *unstructured.Unstructured) {
			c.Applier(s.Options(reconcile.Options{})).Must(action, desired, reconcile.WithSetIfAbsent("parameters.id"))
		}
		first := class("a", "first")
		apply(reconcile.Created, first)
		c.Patch(first, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
		apply(reconcile.Deleted, class("b", "second"))
		require.Len(t, c.StoredValues("kube-system"), 1)
		c.Patch(first, "someone", `metadata: {finalizers: null}`)
		apply(reconcile.Created, class("b", "third"))
		c.Wants(first, `{provisioner: b, parameters: {id: first}}`)
		require.Empty(t, c.StoredValues("kube-system"))
	})
}

func TestKeptValuesInsideAListOutliveARestart(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		keep := reconcile.WithSetIfAbsent(`spec.template.spec.containers[*].env[name="ID"].value`)
		job := c.Manifest("Job", `container: {env: [{name: A, value: old}, {name: ID, value: first}]}`)
		changed := s.Mark(e2e.Recreatable(c.Edit(job, `container: {env: [{name: A, value: new}, {name: ID, value: second}]}`)))
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, s.Mark(job), keep)
		c.Patch(job, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Deleted, changed, keep)
		c.Patch(job, "someone", `metadata: {finalizers: null}`)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, changed, keep)
		c.Wants(job, `spec: {template: {spec: {containers: [{env: [{name: A, value: new}, {name: ID, value: first}]}]}}}`)
	})
}

func TestKeptValuesThatCannotBeReadStopTheCreate(t *testing.T) {
	c := e2e.OnReal(t)
	l := newLogin(c, "ssa")
	l.interrupt()
	stored := &c.StoredValues(c.Namespace)[0]
	c.Patch(stored, "a later release", `stringData: {values: "2:"}`)
	_ = l.restarted().Refuses(l.version("bob", "second"), e2e.Words(stored.GetName(), "format version 2"), keepPassword)
	require.Nil(t, c.Get(l.secret))
	l.restarted().Deletes(reconcile.Unchanged, l.secret)
	c.RequireNoTrace(l.secret)
}

func TestAnOrdinaryCreateLooksForNoKeptValues(t *testing.T) {
	c := e2e.OnReal(t)
	a := c.Applier(reconcile.Options{})
	for _, desired := range []*unstructured.Unstructured{c.Manifest("Deployment", `{}`), e2e.Recreatable(c.Manifest("Job", `{}`))} {
		a.Must(reconcile.Created, desired)
		assert.Equal(t, []string{"GET", "APPLY"}, a.Requests())
	}
	a.Must(reconcile.Created, c.Manifest("Deployment", `{}`), keepPassword)
	assert.Equal(t, []string{"GET", "APPLY"}, a.Requests())
}

func TestAStatedReplicaCountWinsUnlessItIsLeftToOthers(t *testing.T) {
	yields := reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Yield}}
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, tc := range []struct {
			opts   reconcile.Options
			option reconcile.Option
			want   string
		}{{want: "2"}, {opts: yields, want: "7"}, {option: reconcile.WithIgnore("spec.replicas"), want: "7"}} {
			set := c.Manifest("StatefulSet", `spec: {serviceName: a, replicas: 2}`)
			changed := s.Mark(e2e.Recreatable(c.Edit(set, `spec: {serviceName: b, replicas: 2}`)))
			c.Applier(s.Options(tc.opts)).Must(reconcile.Created, s.Mark(set), tc.option)
			c.Patch(set, "autoscaler", `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {replicas: 7}}`)
			c.Applier(s.Options(tc.opts)).Must(reconcile.Deleted, changed, tc.option)
			c.Patch(set, "someone", `metadata: {finalizers: null}`)
			c.Applier(s.Options(tc.opts)).Must(reconcile.Created, changed, tc.option)
			c.Wants(set, `spec: {replicas: `+tc.want+`}`)
			c.RequireNoTrace(set)
		}
	})
}

func TestValuesFromAnEarlierTryGoWithTheNextRecreate(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		set := c.Manifest("StatefulSet", `spec: {serviceName: a, replicas: 7}`)
		c.Create(set, "someone")
		dying := c.Applier(s.Options(reconcile.Options{}))
		dying.DieAfterWrite(2)
		_ = dying.Refuses(s.Mark(e2e.Recreatable(c.Edit(set, `spec: {serviceName: b}`))), nil)
		require.Len(t, c.StoredValues(c.Namespace), 1)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Recreated, s.Mark(e2e.Recreatable(c.Edit(set, `spec: {serviceName: b, replicas: 2}`))))
		c.Wants(set, `spec: {replicas: 2}`)
		c.RequireNoTrace(set)
	})
}

func TestReplicasOutliveARecreateWhoseDirectiveIsWithdrawn(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		set := s.Mark(c.Manifest("StatefulSet", `spec: {serviceName: a}`))
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, set)
		c.Patch(set, "someone", `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {replicas: 7}}`)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Deleted, e2e.Recreatable(e2e.With(set, "b", "spec", "serviceName")))
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Must(reconcile.Skipped, set)
		c.Patch(set, "someone", `metadata: {finalizers: null}`)
		a.Must(reconcile.Created, set)
		c.Wants(set, `spec: {replicas: 7}`)
		c.RequireNoTrace(set)
	})
}

func TestOrphanKeepsTheValuesOfARecreate(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		l := newLogin(c, s)
		l.interrupt()
		l.restarted().Deletes(reconcile.Unchanged, e2e.Annotated(l.version("bob", "third"), "deletion-strategy", "orphan"))
		assert.Len(t, c.StoredValues(c.Namespace), 1, "the only copy of the password")
		l.restarted().Must(reconcile.Created, l.version("bob", "third"), keepPassword)
		l.requirePassword("the-first")
	})
}

func TestASecondManagerLeavesTheValuesOfARecreate(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		l := newLogin(c, s)
		c.Patch(l.secret, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
		l.restarted().Must(reconcile.Deleted, l.version("bob", "second"), keepPassword)
		c.Applier(reconcile.Options{FieldManager: "labeller"}).Must(reconcile.Skipped, c.Edit(l.secret, `metadata: {labels: {team: a}}`))
		c.Patch(l.secret, "someone", `metadata: {finalizers: null}`)
		l.restarted().Must(reconcile.Created, l.version("bob", "third"), keepPassword)
		l.requirePassword("the-first")
	})
}
