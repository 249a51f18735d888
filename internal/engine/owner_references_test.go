package engine_test

import (
	"testing"

	"github.com/kconverge/kconverge/internal/engine"
)

func TestAnOwnerReferenceIsDroppedWhoeverWroteIt(t *testing.T) {
	const parent, other = `{apiVersion: v1, kind: Secret, name: parent, uid: "1"}`, `{apiVersion: v1, kind: Secret, name: other, uid: "2"}`
	dropParent := func(in *engine.Input) {
		in.DropOwner = func(reference object) bool { return reference["name"] == "parent" }
	}
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{metadata: {ownerReferences: [`+parent+`]}, data: {a: a}}`, dropParent)
		s.want(`{metadata: {ownerReferences: null}}`)

		s.patch("earlier", `{metadata: {ownerReferences: [`+parent+`, `+other+`]}}`)
		s.write(`{data: {a: a}}`, dropParent, failing, yieldingTo("earlier"), ignoring("metadata.ownerReferences"))
		s.want(`{metadata: {ownerReferences: [` + other + `]}}`)

		s.patch("earlier", `{metadata: {ownerReferences: [`+parent+`]}}`)
		s.write(`{data: {a: a}}`, dropParent, failing)
		s.want(`{metadata: {ownerReferences: null}}`)
	})
}
