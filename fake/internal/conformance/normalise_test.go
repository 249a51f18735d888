package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// symbols names, by order of first appearance, the values that each server picks for itself.
type symbols map[string][]string

func (s symbols) name(class, value string) string {
	if !slices.Contains(s[class], value) {
		s[class] = append(slices.Clip(s[class]), value)
	}
	return fmt.Sprintf("<%s %d>", class, slices.Index(s[class], value))
}

var (
	picked        = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b10\.0\.\d+\.\d+\b|\bgenerated-\w{5}\b`)
	timestamp     = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
	quotedVersion = regexp.MustCompile(`resourceVersion\\":\\"\d+`)
	number        = regexp.MustCompile(`\b\d+\b`)
)

// text gives a reply in the form in which it is compared.
func (s symbols) text(st step, r reply) string {
	if events, ok := r.Body.([]any); ok {
		r.Body = slices.DeleteFunc(slices.Clone(events), func(event any) bool {
			return at(event, "type") == "BOOKMARK" && at(event, "object.metadata.annotations") == nil
		})
	}
	if at(r.Body, "status") == "Failure" {
		r.Body = failure(r.Body.(object), st.Loose)
	}
	if st.Only != nil {
		parts := object{}
		for _, path := range st.Only {
			parts[path] = at(r.Body, path)
		}
		r.Body = parts
	}
	r.Body, r.Warnings = s.value("", r.Body), slices.Sorted(slices.Values(r.Warnings))
	data, _ := yaml.Marshal(r)
	return string(data)
}

// failure keeps every message whole, and puts the causes in order. With several causes, the message
// of an Invalid is only their list, in an order that varies.
func failure(status object, loose bool) object {
	var causes []string
	list, _ := at(status, "details.causes").([]any)
	for _, cause := range list {
		text := fmt.Sprint(at(cause, "field"), " ", at(cause, "reason"))
		if message, _ := at(cause, "message").(string); !loose {
			text += " " + withoutInternals(status, message)
		}
		causes = append(causes, text)
	}
	slices.Sort(causes)
	causes = slices.Compact(causes)
	result := object{"reason": status["reason"], "code": status["code"], "causes": strings.Join(causes, "\n")}
	for _, key := range []string{"name", "group", "kind"} {
		result[key] = at(status, "details."+key)
	}
	onlyListsCauses := status["reason"] == "Invalid" && len(causes) > 1
	if message := status["message"].(string); !loose && !onlyListsCauses {
		if strings.Contains(message, "ResourceVersion in") {
			message = number.ReplaceAllString(message, "N")
		}
		result["message"] = withoutInternals(status, message)
	}
	return result
}

var (
	quotedStruct = regexp.MustCompile(`(Invalid|Unsupported|Duplicate) value: \{.*\}`)
	structDiff   = regexp.MustCompile(`(?s)\n@@ .*`)
)

// withoutInternals cuts what a server prints of a built-in kind's internal Go types, which no other module can import.
func withoutInternals(status object, message string) string {
	group, _ := at(status, "details.group").(string)
	if strings.HasSuffix(group, ".example") || group == "apiextensions.k8s.io" {
		return message
	}
	return quotedStruct.ReplaceAllString(structDiff.ReplaceAllString(message, ""), "$1 value: <struct>")
}

func (s symbols) value(key string, value any) any {
	switch value := value.(type) {
	case object:
		return s.object(value)
	case []any:
		items := slices.Clone(value)
		if key == "managedFields" {
			// The server's order depends on the second in which each write fell.
			slices.SortFunc(items, func(a, b any) int { return strings.Compare(owner(a), owner(b)) })
		}
		for i := range items {
			items[i] = s.value("", items[i])
		}
		return items
	case string:
		if key == "token" {
			return s.name("token", value)
		}
		if key == "resourceVersion" {
			return s.name("version", value)
		}
		return s.string(value)
	case int64:
		if key == "nodePort" || key == "healthCheckNodePort" {
			return s.name("port", fmt.Sprint(value))
		}
	}
	return value
}

func owner(entry any) string {
	data, _ := json.Marshal([]any{at(entry, "manager"), at(entry, "operation"), at(entry, "subresource"), at(entry, "apiVersion")})
	return string(data)
}

func (s symbols) string(text string) string {
	text = quotedVersion.ReplaceAllString(text, "<version>")
	return picked.ReplaceAllStringFunc(timestamp.ReplaceAllString(text, "<time>"), func(match string) string { return s.name("id", match) })
}

func (s symbols) object(fields object) object {
	fields = maps.Clone(fields)
	// The revision of a list or a bookmark counts the writes of other stories.
	if meta, ok := fields["metadata"].(object); ok && fields["items"] != nil {
		token, _ := meta["continue"].(string)
		fields["metadata"] = object{"continues": token != "", "remaining": meta["remainingItemCount"]}
	} else if fields["type"] == "BOOKMARK" {
		fields["object"] = object{"kind": at(fields, "object.kind"), "annotations": at(fields, "object.metadata.annotations")}
	}
	result := object{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		result[picked.ReplaceAllString(key, "<id>")] = s.value(key, fields[key])
	}
	return result
}
