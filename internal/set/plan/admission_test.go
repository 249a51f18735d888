package plan_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/set/plan"
)

var (
	webhook = plan.Key{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration", Name: "check"}
	policy  = plan.Key{Group: webhook.Group, Kind: "ValidatingAdmissionPolicy", Name: "strict"}

	errWebhookIsDown = errors.New(`failed calling webhook "check.example.com": connection refused`)
	errPolicyDenies  = errors.New(`ValidatingAdmissionPolicy 'strict' with binding 'strict' denied request`)
)

const webhookManifest = "webhooks: [{name: check.example.com, clientConfig: {service: {namespace: home, name: check}}}]"

func TestOnlyTheFormerAdmissionThatRefusesIsPrunedOutOfTurn(t *testing.T) {
	for name, c := range map[string]struct {
		refusal error
		prune   plan.PrunePolicy
		want    []string
	}{
		"a webhook":       {errWebhookIsDown, plan.PruneWhenReady, []string{"delete " + webhook.String()}},
		"a policy":        {errPolicyDenies, plan.PruneWhenApplied, []string{"delete " + policy.String()}},
		"another cause":   {errInjected, plan.PruneWhenReady, nil},
		"with PruneNever": {errWebhookIsDown, plan.PruneNever, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.installs(member(webhook, webhookManifest), member(policy, ""), member(oldSecret, ""))
			s.want.Prune, s.writeErrors[newSecret] = c.prune, c.refusal
			s.pass(member(newSecret, ""))
			require.ElementsMatch(t, c.want, s.wrote())
		})
	}
}

func TestAdmissionThatProtectsAMemberIsNotRemovedToDeleteIt(t *testing.T) {
	s := newStory(t)
	early := member(oldSecret, "")
	early.DeletionGroup = -1
	s.installs(member(policy, ""), member(webhook, webhookManifest), early)
	s.writeErrors[oldSecret] = errPolicyDenies
	s.tearsDown()
	require.Empty(t, s.wrote())

	s.writeErrors[oldSecret] = errWebhookIsDown
	s.tearsDown()
	require.Equal(t, []string{"delete " + webhook.String()}, s.wrote())
}

func TestTheBackendOfTheSetsOwnWebhookGoesOutOfTurn(t *testing.T) {
	service, backend := plan.Key{Kind: "Service", Namespace: home, Name: "check"}, plan.Key{Group: "apps", Kind: "Deployment", Namespace: home, Name: "check"}
	members := []plan.Member{
		member(oldSecret, ""), member(webhook, webhookManifest), member(service, "spec: {selector: {app: check}}"),
		member(backend, "spec: {template: {metadata: {labels: {app: check}}}}"), member(web, "spec: {template: {metadata: {labels: {app: web}}}}"),
	}
	s := newStory(t)
	s.installs(members...)
	s.writeErrors[oldSecret] = errWebhookIsDown
	finish, _ := s.pass(members...)
	require.Equal(t, []string{"apply " + service.String(), "apply " + backend.String(), "apply " + webhook.String()}, s.wrote())
	require.Equal(t, plan.Waiting, finish.Verdicts[0].State)
	require.NoError(t, finish.Verdicts[0].Err)
}
