package ready

import (
	"strconv"
	"strings"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/printable"
)

// maxQuotedBytes bounds a name or a reason that a message quotes. A custom resource can hold any text there.
const maxQuotedBytes = 128

// condition is an item of status.conditions. It is nil if the object lacks it.
type condition map[string]any

func conditionOf(live map[string]any, conditionType string) condition {
	conditions, _ := jsonval.Get(live, "status", "conditions").([]any)
	for _, item := range conditions {
		if fields, _ := item.(map[string]any); fields["type"] == conditionType {
			return fields
		}
	}
	return nil
}

func (c condition) isTrue() bool  { return c.says("True") }
func (c condition) isFalse() bool { return c.says("False") }

// says allows for custom resources that write a condition's status in lower case, or as a boolean.
func (c condition) says(status string) bool {
	if truth, isBool := c["status"].(bool); isBool {
		return strings.EqualFold(strconv.FormatBool(truth), status)
	}
	return strings.EqualFold(jsonval.String(c, "status"), status)
}

// withReason adds the reason of a condition, or of a Pod's status, to a message.
func withReason(message string, holder map[string]any) string {
	reason := jsonval.String(holder, "reason")
	if reason == "" {
		return message
	}
	return message + " (" + quotable(reason) + ")"
}

// quotable makes a text from a status fit for a message.
func quotable(text string) string {
	if len(text) > maxQuotedBytes {
		text = strings.ToValidUTF8(text[:maxQuotedBytes], "") + "..."
	}
	return printable.String(text)
}

// HasNoStatus also holds for a status of zero values, which is how a Go type shows an absent one.
func HasNoStatus(live map[string]any) bool {
	isSet := func(v any) bool {
		_, isMap := v.(map[string]any)
		return !isMap && !jsonval.IsZero(v)
	}
	return !jsonval.Contains(live["status"], isSet)
}

// observesEarlierGeneration reports whether a status or a condition names a generation, and that
// generation is not the object's latest.
func observesEarlierGeneration(holder, live map[string]any) bool {
	observed, isGiven := asInteger(holder["observedGeneration"])
	return isGiven && observed < generation(live)
}

func generation(live map[string]any) int64 { return integer(live, "metadata", "generation") }

// integer returns the number under the keys, or 0, which the server leaves out.
func integer(obj map[string]any, keys ...string) int64 {
	n, _ := asInteger(jsonval.Get(obj, keys...))
	return n
}

func asInteger(v any) (int64, bool) {
	switch v := v.(type) {
	case int64:
		return v, true
	case int:
		return int64(v), true
	case float64:
		return int64(v), true
	case string:
		// Argo Rollouts writes its observedGeneration as a string.
		n, err := strconv.ParseInt(v, 10, 64)
		return n, err == nil
	default:
		return 0, false
	}
}
