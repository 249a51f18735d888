package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
)

const (
	ingressOnly = `{spec: {ingress: [{ports: [{port: 80}]}]}}`
	withEgress  = `{spec: {ingress: [{ports: [{port: 80}]}], egress: [{ports: [{port: 443}]}]}}`
)

func TestPolicyTypesFollowTheRules(t *testing.T) {
	tell(t, "NetworkPolicy", everyStrategy, func(s *story) {
		s.write(ingressOnly)
		require.Empty(s.t, s.write(withEgress).warnings())
		s.want(`{spec: {policyTypes: [Ingress, Egress]}}`)
		require.Empty(s.t, s.write(ingressOnly).warnings())
		s.want(`{spec: {policyTypes: [Ingress]}}`)
	})
}

func TestPolicyTypesThatSomeoneSetStay(t *testing.T) {
	tell(t, "NetworkPolicy", ssaAndMerge, func(s *story) {
		s.write(withEgress)
		s.apply("security", `{spec: {policyTypes: [Ingress, Egress]}}`)
		require.Contains(s.t, s.write(ingressOnly).warnings(), "all egress is denied")
		require.Empty(s.t, s.unchanged(ingressOnly).warnings())
		s.want(`{spec: {policyTypes: [Ingress, Egress]}}`)
	})
}

func TestAnExistingMismatchOfPolicyTypesOnlyWarns(t *testing.T) {
	tell(t, "NetworkPolicy", ssaAndMerge, func(s *story) {
		s.apply(us, `{spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}`)
		s.apply(us, `{spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}], egress: [{ports: [{port: 443}]}]}}`)
		require.Contains(s.t, s.unchanged(withEgress).warnings(), "`spec.policyTypes` lacks Egress")
	})
}

func TestADroppedFamilyPolicyReturnsToItsDefault(t *testing.T) {
	for spec, want := range map[string]string{
		`selector: {app: web}, ports: [{port: 80}]`: "SingleStack",
		`clusterIP: None`: "RequireDualStack",
	} {
		tell(t, "Service", everyStrategy, func(s *story) {
			s.write(`{spec: {ipFamilyPolicy: PreferDualStack, ` + spec + `}}`)
			s.write(`{spec: {` + spec + `}}`)
			s.want(`{spec: {ipFamilyPolicy: ` + want + `}}`)
		})
	}
}

func TestOnlyANewServiceStopsBeingHeadless(t *testing.T) {
	tell(t, "Service", everyStrategy, func(s *story) {
		s.write(`{spec: {clusterIP: None, selector: {app: web}, ports: [{port: 80}]}}`)
		plan := s.plan(`{spec: {selector: {app: web}, ports: [{port: 80}]}}`)
		require.Equal(s.t, engine.Different, plan.Verdict)
		require.Equal(s.t, []string{"spec.clusterIP"}, plan.Immutable)
		require.Empty(s.t, s.plan(`{spec: {type: ExternalName, externalName: a.example}}`).Immutable)
	})
}

func TestADroppedPortThatTheServerRetainsIsReported(t *testing.T) {
	tell(t, "Service", onlyMerge, func(s *story) {
		s.write(`{spec: {type: NodePort, ports: [{port: 80}]}}`)
		port := s.valueAt("spec.ports[0].nodePort")
		s.write(`{spec: {type: NodePort, ports: [{port: 80, nodePort: ` + port + `}]}}`)
		require.Contains(s.t, s.write(`{spec: {type: NodePort, ports: [{port: 80}]}}`).warnings(), "nodePort`: the server accepts")
	})
}
