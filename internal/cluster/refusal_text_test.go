package cluster

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARefusalIsOneLine(t *testing.T) {
	for said, want := range map[string]string{
		"not currently held:\n{Verbs:[\"get\"]}\n{Verbs:[\"list\"]}": `not currently held: {Verbs:["get"]} {Verbs:["list"]}`,
		"denied: \r\n\r\n  by a policy\n":                            "denied: by a policy",
		`the value "a  b\n"`:                                         `the value "a  b\n"`,
	} {
		assert.EqualError(t, &Refusal{Verb: "create", Err: errors.New(said)}, "cannot create it: "+want)
	}
}
