package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheFieldThatAWriteToScaleOwns(t *testing.T) {
	for entry, want := range map[string][]string{
		`{apiVersion: a/v1, subresource: scale, fieldsV1: {"f:spec": {"f:pool": {"f:size": {}}}}}`: {"spec", "pool", "size"},
		`{apiVersion: a/v2, subresource: scale, fieldsV1: {"f:spec": {"f:size": {}}}}`:             nil,
		`{apiVersion: a/v1, fieldsV1: {"f:spec": {"f:size": {}}}}`:                                 nil,
		`{apiVersion: a/v1, subresource: scale}`:                                                   nil,
	} {
		assert.Equal(t, want, ScaledField(fromYAML(t, `{apiVersion: a/v1, metadata: {managedFields: [`+entry+`]}}`)), entry)
	}
}

func TestWhichTargetsMayHaveLostTheReplicaCount(t *testing.T) {
	live := fromYAML(t, `{class: a, pool: {size: 7}, ports: [{port: 80}]}`)
	for target, want := range map[string]bool{`pool: {size: 7}`: false, `pool: {size: 1}`: false, `pool: {}`: true, `class: a`: true} {
		assert.Equal(t, want, lacksInteger(fromYAML(t, target), live), target)
	}
}
