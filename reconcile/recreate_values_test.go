package reconcile_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

var keepPassword = reconcile.WithSetIfAbsent("data.password")

// storedValues lists what recreates have stored in a namespace.
func (c *cluster) storedValues(namespace string) (found []unstructured.Unstructured) {
	c.t.Helper()
	for _, resource := range []string{"secrets", "configmaps"} {
		list, err := c.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(namespace).List(c.t.Context(), metav1.ListOptions{})
		require.NoError(c.t, err)
		for _, item := range list.Items {
			if strings.HasPrefix(item.GetName(), "kconverge-recreate-") {
				found = append(found, item)
			}
		}
	}
	return found
}

// requireNoTrace checks that a recreate has left nothing behind.
func (c *cluster) requireNoTrace(u *unstructured.Unstructured) {
	c.t.Helper()
	require.Empty(c.t, c.storedValues(c.ns))
	if live := c.get(u); live != nil {
		require.NotContains(c.t, fmt.Sprint(live.Object["metadata"]), "kconverge/recreating")
	}
}

// dieAfterWrite lets nothing through, not even the reply, once so many writes have reached the server.
func (a *applier) dieAfterWrite(count int) {
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if count == 0 {
			return nil, errors.New("the process is dead")
		}
		reply, err := server.RoundTrip(r)
		if err != nil || reply.StatusCode >= http.StatusBadRequest || r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
			return reply, err
		}
		if count--; count == 0 {
			return nil, errors.Join(errors.New("the process has died"), reply.Body.Close())
		}
		return reply, nil
	}
}

// login is an immutable Secret with a generated password.
type login struct {
	*cluster
	strategy
	secret *unstructured.Unstructured
	// later is an option for the next object of that name, or nil.
	later reconcile.Option
}

func newLogin(c *cluster, s strategy) login {
	l := login{cluster: c, strategy: s, secret: c.manifest("Secret", `{}`)}
	l.restarted().must(reconcile.Created, l.version("ann", "the-first"), keepPassword)
	return l
}

func (l login) restarted() *applier { return l.applier(l.options(reconcile.Options{})) }

func (l login) version(user, password string) *unstructured.Unstructured {
	return l.mark(recreatable(l.edit(l.secret, `{immutable: true, stringData: {user: `+user+`, password: `+password+`}}`)))
}

func (l login) requirePassword(password string) {
	l.t.Helper()
	l.wants(l.secret, `data: {password: `+encode(password)+`}`)
}

// interrupt leaves a recreate between its delete and its create.
func (l login) interrupt(opts ...reconcile.Option) {
	l.patch(l.secret, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
	l.restarted().must(reconcile.Deleted, l.version("bob", "second"), append(opts, keepPassword)...)
	l.patch(l.secret, "someone", `metadata: {finalizers: null}`)
}

func TestKeptValuesOutliveACrashAfterEachWrite(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		const writesOfARecreate = 6
		for count := 1; count <= writesOfARecreate; count++ {
			l, set := newLogin(c, s), c.manifest("StatefulSet", `spec: {serviceName: a}`)
			l.restarted().must(reconcile.Created, s.mark(set))
			c.patch(set, "autoscaler", `spec: {replicas: 7}`, "scale")
			for _, desired := range []*unstructured.Unstructured{l.version("bob", "second"), s.mark(recreatable(c.edit(set, `spec: {serviceName: b}`)))} {
				dying := l.restarted()
				dying.dieAfterWrite(count)
				_, err := dying.Apply(t.Context(), desired, keepPassword)
				require.Error(t, err, count)
				for _, stored := range c.storedValues(c.ns) {
					assert.Equal(t, desired.GetKind() == "Secret", stored.GetKind() == "Secret")
				}

				_, err = l.restarted().Apply(t.Context(), desired, keepPassword)
				require.NoError(t, err, count)
				c.requireNoTrace(desired)
				a := l.restarted()
				a.must(reconcile.Unchanged, desired, keepPassword)
				assert.Equal(t, []string{"GET"}, a.requests(), count)
			}
			c.wants(l.secret, `data: {user: `+encode("bob")+`, password: `+encode("the-first")+`}`)
			c.wants(set, `spec: {serviceName: b, replicas: 7}`)
		}
	})
}

func TestARecreateEndsAtRest(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		l := newLogin(c, s)
		cache := c.snapshot(l.secret)
		a := c.applier(s.options(reconcile.Options{Cache: cache.as(l.secret)}))
		cache.sync()
		planned, err := a.Plan(t.Context(), l.version("bob", "second"), keepPassword)
		require.NoError(t, err)
		require.Empty(t, a.writes())

		result := a.must(reconcile.Recreated, l.version("bob", "second"), keepPassword)
		assert.Equal(t, planned.Changes, result.Changes)
		assert.Equal(t, c.get(l.secret), result.Object)
		assert.Empty(t, result.Warnings)
		c.requireNoTrace(l.secret)
		cache.sync()
		a.requests()
		a.must(reconcile.Unchanged, l.version("bob", "third"), keepPassword)
		assert.Empty(t, a.requests())
	})
}

func TestAPasswordOutlivesARecreateWhoseDirectiveIsWithdrawn(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		l := newLogin(c, s)
		l.interrupt()
		l.restarted().must(reconcile.Created, annotated(l.version("ann", "third"), "recreate", "false"), keepPassword)
		l.requirePassword("the-first")
		c.requireNoTrace(l.secret)
	})
}

func TestKeptValuesNeverReachAnUnrelatedObject(t *testing.T) {
	for name, story := range map[string]func(l *login){
		"the absent object is deleted": func(l *login) {
			l.interrupt()
			l.restarted().deletes(reconcile.Unchanged, l.secret)
			l.requireNoTrace(l.secret)
		},
		"the terminating object is deleted": func(l *login) {
			l.patch(l.secret, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
			l.restarted().must(reconcile.Deleted, l.version("bob", "second"), keepPassword)
			l.restarted().deletes(reconcile.Skipped, l.secret)
			l.restarted().must(reconcile.Skipped, l.version("bob", "second"), keepPassword)
			l.patch(l.secret, "someone", `metadata: {finalizers: null}`)
		},
		"the change is taken back before the delete": func(l *login) {
			dying := l.restarted()
			dying.dieAfterWrite(2)
			_ = dying.refuses(l.version("bob", "second"), nil, keepPassword)
			require.Len(l.t, l.storedValues(l.ns), 1)
			l.restarted().must(reconcile.Updated, l.version("ann", "second"), keepPassword)
			l.delete(l.secret)
		},
		"someone else creates the object": func(l *login) {
			l.interrupt()
			l.create(l.edit(l.secret, `stringData: {password: theirs}`), "someone")
			l.restarted().must(reconcile.Updated, l.version("bob", "second"), keepPassword)
			l.delete(l.secret)
		},
		"another manager applies it": func(l *login) {
			l.interrupt()
			l.later = reconcile.WithFieldManager("another")
		},
		"it has another owner": func(l *login) {
			owner := l.owner()
			l.interrupt(reconcile.WithOwner(owner))
			require.Equal(l.t, owner.GetUID(), l.storedValues(l.ns)[0].GetOwnerReferences()[0].UID, "they go with their owner")
			l.later = reconcile.WithOwner(l.owner())
		},
	} {
		t.Run(name, func(t *testing.T) {
			underEach(t, func(_ *testing.T, c *cluster, s strategy) {
				l := newLogin(c, s)
				story(&l)
				l.restarted().must(reconcile.Created, l.version("bob", "fresh"), l.later, keepPassword)
				l.requirePassword("fresh")
				c.requireNoTrace(l.secret)
			})
		})
	}
}

func TestRecreateIsRefusedIfItsValuesCannotBeStored(t *testing.T) {
	admin := onReal(t)
	for _, s := range strategies {
		for _, verbs := range [][]string{{"list"}, {"get", "delete"}, {"get", "create"}} {
			c := *admin
			c.cfg = testenv.Restricted(t, admin.cfg, c.ns,
				rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"statefulsets"}, Verbs: []string{"*"}},
				rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: verbs})
			a, set := c.applier(s.options(reconcile.Options{})), c.manifest("StatefulSet", `spec: {serviceName: a}`)
			a.must(reconcile.Created, s.mark(recreatable(set)))
			a.must(reconcile.Recreated, s.mark(recreatable(c.edit(set, `spec: {serviceName: b}`))))

			c.patch(set, "autoscaler", `spec: {replicas: 7}`, "scale")
			err := c.survives(s, set, words("get, create and delete", "configmaps", c.ns))
			require.ErrorAs(t, err, new(*reconcile.ImmutableError))
			c.requireNoTrace(set)

			a.must(reconcile.Recreated, s.mark(recreatable(with(set, int64(7), "spec", "replicas"))))
			a.deletes(reconcile.Deleted, set)
			a.deletes(reconcile.Unchanged, set)
		}
	}
}

func TestKeptValuesOfAClusterScopedObject(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		class := func(provisioner, id string) *unstructured.Unstructured {
			return s.mark(recreatable(&unstructured.Unstructured{Object: parse(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass,
  metadata: {name: `+c.ns+`}, provisioner: `+provisioner+`, parameters: {id: `+id+`}}`)}))
		}
		apply := func(action reconcile.Action, desired *unstructured.Unstructured) {
			c.applier(s.options(reconcile.Options{})).must(action, desired, reconcile.WithSetIfAbsent("parameters.id"))
		}
		first := class("a", "first")
		apply(reconcile.Created, first)
		c.patch(first, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
		apply(reconcile.Deleted, class("b", "second"))
		require.Len(t, c.storedValues("kube-system"), 1)
		c.patch(first, "someone", `metadata: {finalizers: null}`)
		apply(reconcile.Created, class("b", "third"))
		c.wants(first, `{provisioner: b, parameters: {id: first}}`)
		require.Empty(t, c.storedValues("kube-system"))
	})
}

func TestKeptValuesInsideAListOutliveARestart(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		keep := reconcile.WithSetIfAbsent(`spec.template.spec.containers[*].env[name="ID"].value`)
		job := c.manifest("Job", `container: {env: [{name: A, value: old}, {name: ID, value: first}]}`)
		changed := s.mark(recreatable(c.edit(job, `container: {env: [{name: A, value: new}, {name: ID, value: second}]}`)))
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, s.mark(job), keep)
		c.patch(job, "someone", `metadata: {finalizers: [scenarios.example/theirs]}`)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Deleted, changed, keep)
		c.patch(job, "someone", `metadata: {finalizers: null}`)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, changed, keep)
		c.wants(job, `spec: {template: {spec: {containers: [{env: [{name: A, value: new}, {name: ID, value: first}]}]}}}`)
	})
}

func TestKeptValuesThatCannotBeReadStopTheCreate(t *testing.T) {
	c := onReal(t)
	l := newLogin(c, "ssa")
	l.interrupt()
	stored := &c.storedValues(c.ns)[0]
	c.patch(stored, "a later release", `stringData: {values: "2:"}`)
	_ = l.restarted().refuses(l.version("bob", "second"), words(stored.GetName(), "format version 2"), keepPassword)
	require.Nil(t, c.get(l.secret))
	l.restarted().deletes(reconcile.Unchanged, l.secret)
	c.requireNoTrace(l.secret)
}

func TestAnOrdinaryCreateLooksForNoKeptValues(t *testing.T) {
	c := onReal(t)
	a := c.applier(reconcile.Options{})
	for _, desired := range []*unstructured.Unstructured{c.manifest("Deployment", `{}`), recreatable(c.manifest("Job", `{}`))} {
		a.must(reconcile.Created, desired)
		assert.Equal(t, []string{"GET", "APPLY"}, a.requests())
	}
	a.must(reconcile.Created, c.manifest("Deployment", `{}`), keepPassword)
	assert.Equal(t, []string{"GET", "APPLY"}, a.requests())
}

func TestAStatedReplicaCountWinsUnlessItIsLeftToOthers(t *testing.T) {
	yields := reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Yield}}
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		for _, tc := range []struct {
			opts   reconcile.Options
			option reconcile.Option
			want   string
		}{{want: "2"}, {opts: yields, want: "7"}, {option: reconcile.WithIgnore("spec.replicas"), want: "7"}} {
			set := c.manifest("StatefulSet", `spec: {serviceName: a, replicas: 2}`)
			changed := s.mark(recreatable(c.edit(set, `spec: {serviceName: b, replicas: 2}`)))
			c.applier(s.options(tc.opts)).must(reconcile.Created, s.mark(set), tc.option)
			c.patch(set, "autoscaler", `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {replicas: 7}}`)
			c.applier(s.options(tc.opts)).must(reconcile.Deleted, changed, tc.option)
			c.patch(set, "someone", `metadata: {finalizers: null}`)
			c.applier(s.options(tc.opts)).must(reconcile.Created, changed, tc.option)
			c.wants(set, `spec: {replicas: `+tc.want+`}`)
			c.requireNoTrace(set)
		}
	})
}

func TestValuesFromAnEarlierTryGoWithTheNextRecreate(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		set := c.manifest("StatefulSet", `spec: {serviceName: a, replicas: 7}`)
		c.create(set, "someone")
		dying := c.applier(s.options(reconcile.Options{}))
		dying.dieAfterWrite(2)
		_ = dying.refuses(s.mark(recreatable(c.edit(set, `spec: {serviceName: b}`))), nil)
		require.Len(t, c.storedValues(c.ns), 1)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Recreated, s.mark(recreatable(c.edit(set, `spec: {serviceName: b, replicas: 2}`))))
		c.wants(set, `spec: {replicas: 2}`)
		c.requireNoTrace(set)
	})
}

func TestReplicasOutliveARecreateWhoseDirectiveIsWithdrawn(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		set := s.mark(c.manifest("StatefulSet", `spec: {serviceName: a}`))
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, set)
		c.patch(set, "someone", `{metadata: {finalizers: [scenarios.example/theirs]}, spec: {replicas: 7}}`)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Deleted, recreatable(with(set, "b", "spec", "serviceName")))
		a := c.applier(s.options(reconcile.Options{}))
		a.must(reconcile.Skipped, set)
		c.patch(set, "someone", `metadata: {finalizers: null}`)
		a.must(reconcile.Created, set)
		c.wants(set, `spec: {replicas: 7}`)
		c.requireNoTrace(set)
	})
}

func TestAMembersPasswordOutlivesARestart(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		l := login{cluster: s.cluster, strategy: "ssa", secret: s.manifest("Secret", `{}`)}
		a.finishSet(s.set(l.version("ann", "the-first")), s.owned(), keepPassword)
		s.hold(l.secret)
		require.False(t, a.applySet(s.set(l.version("bob", "second")), s.owned(), keepPassword).Done)
		s.letGo(l.secret)
		l.restarted().finishSet(s.set(l.version("bob", "third")), s.owned(), keepPassword)
		l.requirePassword("the-first")
		s.requireMarked(l.secret)
		s.requireNoTrace(l.secret)
	})
}
