package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

const widgetsCRD = `spec: {group: example.com, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true}]`

var binding = plan.Key{Group: role.Group, Kind: "RoleBinding", Namespace: namespace.Name, Name: "binding"}

func TestWhatBecomesOfAFormerMember(t *testing.T) {
	paused := func(d *inventory.Deletion) { d.Paused = true }
	relisted := func(key plan.Key, change func(*inventory.Deletion)) func(*story) {
		return func(s *story) { s.installs(withDeletion(member(key, ""), change)) }
	}
	for name, c := range map[string]struct {
		member plan.Member
		then   func(*story)
		want   string
	}{
		"a plain one": {member(oldSecret, ""), func(*story) {}, "gone"},
		"with another controller": {member(oldSecret, ""), func(s *story) {
			s.edit(oldSecret, func(o *plan.Object) { o.Owners = []metav1.OwnerReference{ownerNamed("other").ControllerReference()} })
		}, "released: .*not touched.*controlled by Site"},
		"with a later release's marker": {member(oldSecret, ""), func(s *story) {
			s.edit(oldSecret, func(o *plan.Object) { o.Fault = inventory.ErrNewerMarker })
		}, "failed: .*upgrade"},
		"that may not be read": {member(oldSecret, ""), func(s *story) { s.readErrors[oldSecret] = errForbidden }, "failed: .*grant that"},
		"of a kind with no objects": {member(oldSecret, ""), func(s *story) {
			s.readErrors[oldSecret] = apierrors.NewMethodNotSupported(schema.GroupResource{}, "get")
		}, "released: .*reads no objects"},
		"a paused one":               {member(oldSecret, ""), relisted(oldSecret, paused), "released: .*garbage collector will still delete it"},
		"a paused one with no owner": {member(claim, ""), relisted(claim, paused), "released: it is not touched"},
		"a paused one that cannot be read": {member(oldSecret, ""), func(s *story) {
			relisted(oldSecret, paused)(s)
			s.readErrors[oldSecret] = errInjected
		}, "released: it is not touched"},
		"a paused one, when the parent asks for orphan": {member(oldSecret, ""), func(s *story) {
			relisted(oldSecret, paused)(s)
			s.edit(keyOf(s.want.Parent), func(o *plan.Object) { o.Orphans = true })
		}, "released: it loses only its reference"},
		"a StatefulSet that owns its claims": {member(plan.Key{Group: "apps", Kind: "StatefulSet", Namespace: home, Name: "db"}, ""), func(s *story) {
			s.edit(plan.Key{Group: "apps", Kind: "StatefulSet", Namespace: home, Name: "db"}, func(o *plan.Object) { o.OwnsData = true })
		}, "released: .*lose its PersistentVolumeClaims"},
		"an empty Namespace":       {member(namespace, ""), func(*story) {}, "gone"},
		"the Namespace default":    {member(plan.Key{Kind: "Namespace", Name: "default"}, ""), func(*story) {}, "released: .*never deletes"},
		"the parent's Namespace":   {member(plan.Key{Kind: "Namespace", Name: home}, ""), func(*story) {}, "released: .*holds the parent"},
		"a Namespace with a claim": {member(namespace, ""), func(s *story) { s.objects[claimInside] = plan.Object{Exists: true} }, "released: .*holds a PersistentVolumeClaim"},
		"a Namespace with a claim that may go": {member(namespace, ""), func(s *story) {
			s.objects[claimInside], s.want.AllowDelete = plan.Object{Exists: true}, append(s.want.AllowDelete, kinds.PersistentVolumeClaim)
		}, "gone"},
		"a Namespace whose claims may not be listed": {member(namespace, ""), func(s *story) { s.listErrors["persistentvolumeclaims"] = errForbidden }, "failed: .*list of persistentvolumeclaims"},
		"a CRD that serves nothing":                  {member(crd, ""), func(*story) {}, "released: .*serves no version"},
		"a CRD that is not served": {member(crd, widgetsCRD+"}"), func(s *story) {
			s.listErrors["widgets"] = apierrors.NewNotFound(schema.GroupResource{}, "")
		}, "released: .*is not served"},
		"a CRD whose conversion webhook is gone": {
			member(crd, widgetsCRD+", conversion: {webhook: {clientConfig: {service: {namespace: home, name: convert}}}}}"),
			func(s *story) {
				s.listErrors["widgets"] = errors.New("conversion webhook for example.com/v1, Kind=Widget failed")
			},
			"released: .*objects of its kind.*without its conversion webhook, Service home/convert",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.want.Owner, s.want.Finalizer, s.want.AllowDelete = s.want.Parent, cleanUp, []schema.GroupKind{kinds.Namespace, kinds.CRD}
			s.installs(c.member)
			c.then(s)
			finish, _ := s.pass()
			requireRemoved(t, finish, c.want)
			require.Equal(t, c.want != "gone", s.objects[c.member.Key].Exists)
			_, isListed := s.objects[s.inventory()].Inventory.Entries[c.member.Key]
			require.Equal(t, strings.HasPrefix(c.want, "failed"), isListed)
		})
	}
}

func TestNothingThatRemainsGoesWithAFormerMember(t *testing.T) {
	ownedByWeb := func(o *plan.Object) {
		o.Owners = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: web.Kind, Name: web.Name, UID: "Deployment home/web"}}
	}
	s := newStory(t)
	s.want.AllowDelete = []schema.GroupKind{kinds.CRD}
	s.installs(member(web, ""), member(claim, ""), member(crd, widgetsCRD+"}"), member(widget, ""))
	s.edit(claim, ownedByWeb)
	finish, _ := s.pass(member(claim, ""), member(widget, ""))
	requireRemoved(t, finish, "web released: .*owns the member PersistentVolumeClaim", "released: .*a member is of its kind")

	s.installs(member(web, ""), member(claim, ""))
	s.tearsDown()
	require.Equal(t, []string{"edit PersistentVolumeClaim home/claim", "delete Deployment home/web"}, s.wrote())
	require.Empty(t, s.objects[claim].Owners)
}

func TestTheOrderOfATeardown(t *testing.T) {
	aggregated := plan.Key{Group: "metrics.example.com", Kind: "Meter", Namespace: home, Name: "meter"}
	service := plan.Key{Group: kinds.APIService.Group, Kind: kinds.APIService.Kind, Name: "v1.metrics.example.com"}
	s := newStory(t)
	s.want.AllowDelete = []schema.GroupKind{kinds.Namespace}
	s.installs(member(role, ""), member(binding, ""), member(namespace, ""), member(oldSecret, ""), member(web, ""), member(service, ""), member(aggregated, ""),
		withDeletion(member(newSecret, ""), func(d *inventory.Deletion) { d.DeletionGroup = 200 }),
		withDeletion(member(widget, ""), func(d *inventory.Deletion) { d.Strategy, d.DeletionGroup = annotations.Orphan, 300 }))
	require.True(t, s.tearsDown().Done)
	require.Equal(t, []string{
		"edit " + widget.String(), "delete " + aggregated.String(), "delete " + service.String(), "delete " + web.String(), "delete " + oldSecret.String(),
		"delete " + namespace.String(), "delete " + newSecret.String(), "delete " + binding.String(), "delete " + role.String(),
	}, s.wrote())
}

func TestAWorkloadsPodsAreWaitedForOnlyAsLongAsTheyMayTake(t *testing.T) {
	s := newStory(t)
	s.installs(member(web, "spec: {template: {spec: {terminationGracePeriodSeconds: 10}}}, status: {replicas: 1}"), member(oldSecret, ""))
	s.tearsDown()
	require.Equal(t, []string{"delete in the foreground " + web.String()}, s.wrote())

	s.want.Now = s.want.Now.Add(10 * time.Second)
	requireRemoved(t, s.tearsDown(), "web deleting: .*foregroundDeletion", "old blocked")
	s.want.Now = s.want.Now.Add(2 * time.Second)
	require.True(t, s.tearsDown().Done)
	require.Equal(t, []string{"edit " + web.String(), "delete " + oldSecret.String()}, s.wrote())
}

func TestABindingThatCannotBeWrittenIsDropped(t *testing.T) {
	s := newStory(t)
	s.installs(withDeletion(member(binding, ""), func(d *inventory.Deletion) { d.Strategy = annotations.Orphan }))
	s.writeErrors[binding] = apierrors.NewNotFound(schema.GroupResource{Resource: "roles"}, "gone")
	finish := s.tearsDown()
	require.True(t, finish.Done)
	requireRemoved(t, finish, "released: .*keeps its marker")
}

func TestALongRemovalWritesDownItsProgressEarlyAndSeldom(t *testing.T) {
	s := newStory(t)
	var members []plan.Member
	for i := range 1000 {
		members = append(members, member(plan.Key{Kind: "Secret", Namespace: home, Name: fmt.Sprint(i)}, ""))
	}
	s.installs(members...)
	require.Len(t, s.tearsDown().Removed, len(members))
	var storedAfter []int
	for i, write := range s.writes {
		if strings.HasPrefix(write, "store") {
			storedAfter = append(storedAfter, i-len(storedAfter))
		}
	}
	require.Equal(t, []int{8, 16, 32, 64, 128, 256, 512, 1000}, storedAfter)
}

func TestAFormerMemberStaysWhileItIsUsed(t *testing.T) {
	cronJob := plan.Key{Group: "batch", Kind: "CronJob", Namespace: home, Name: "nightly"}
	job := plan.Key{Group: "batch", Kind: "Job", Namespace: home, Name: "run"}
	running := func(secret string) func(*story) {
		return func(s *story) {
			content, _ := manifest{job, "spec: {secretName: " + secret + "}"}.Manifest()
			s.objects[job] = plan.Object{Exists: true, Content: content}
		}
	}
	skipped := func(s *story) { s.settle = func(_ plan.Key, p *plan.Progress) { p.IsSkipped = true } }
	const isActive, isOptional = "status: {active: [{name: run}]}", "spec: {secretRef: {name: old, optional: true}}"
	for name, c := range map[string]struct {
		user   plan.Member
		given  func(*story)
		want   string
		isDone bool
	}{
		"named":                   {member(web, "spec: {secretRef: {name: old}}"), func(*story) {}, "blocked: .*web still names it", true},
		"optional":                {member(web, isOptional), func(*story) {}, "gone", true},
		"optional, never updated": {member(web, isOptional), skipped, "blocked: .*is not updated", true},
		"pods of an old template": {member(web, "status: {replicas: 2, updatedReplicas: 1}"), func(*story) {}, "blocked: .*old template", true},
		"an old Job":              {member(cronJob, isActive), running("old"), "blocked: .*Job that names it", false},
		"a new Job":               {member(cronJob, isActive), running("new"), "gone", true},
		"a Job that is not shown": {member(cronJob, isActive), func(s *story) { s.readErrors[job] = errForbidden }, "blocked: .*cannot be read", false},
		"a paused workload":       {member(web, ""), func(s *story) { s.settle = func(_ plan.Key, p *plan.Progress) { p.RunsOldSpec = true } }, "blocked", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.installs(member(oldSecret, ""))
			c.given(s)
			finish, _ := s.pass(c.user)
			requireRemoved(t, finish, c.want)
			require.Equal(t, c.isDone, finish.Done)
			require.Equal(t, c.want != "gone", s.objects[oldSecret].Exists)
		})
	}
}
