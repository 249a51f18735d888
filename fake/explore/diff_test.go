package explore

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestOnlyWhatTheUndisturbedRunsAgreeOnIsDemanded(t *testing.T) {
	for name, c := range map[string]struct {
		first, second, got string
		want               []string
	}{
		"a constant":                {`{a: 1, b: 1}`, `{a: 1, b: 1}`, `{a: 2, c: 1}`, []string{"a", "b", "c"}},
		"a random value":            {`{a: p, b: 1}`, `{a: q, b: 2}`, `{a: r, b: 3}`, nil},
		"a lost random value":       {`{a: p, b: p}`, `{a: q, b: q}`, `{a: ""}`, []string{"a", "b"}},
		"words around a random one": {`{a: "u:p@h", b: "u:p@h"}`, `{a: "u:q@h", b: "u:q@h"}`, `{a: "u:r@h", b: "u:r@i"}`, []string{"b"}},
		"padding":                   {`{a: "p=@h"}`, `{a: "q=@h"}`, `{a: "r@h"}`, nil},
		"a chance prefix":           {`{a: abp}`, `{a: abq}`, `{a: r}`, nil},
		"random keys":               {`{m: {p: 1, k: 1}}`, `{m: {q: 1, k: 1}}`, `{m: {r: 1, k: 1}}`, nil},
		"one more random key":       {`{m: {p: 1}}`, `{m: {q: 1}}`, `{m: {r: 1, s: 1}}`, []string{"the number of keys in m"}},
		"another order":             {`{l: [p, k]}`, `{l: [k, q]}`, `{l: [k, r]}`, nil},
		"an item twice":             {`{l: [k]}`, `{l: [k]}`, `{l: [k, k]}`, []string{"l[]"}},
		"a random length":           {`{l: [k]}`, `{l: [k, k]}`, `{l: [k, k, k]}`, nil},
		"a constant beside a random value": {
			`{l: [{name: a, v: 1, id: p}, {name: b, v: 2, id: q}]}`, `{l: [{name: b, v: 2, id: r}, {name: a, v: 1, id: s}]}`,
			`{l: [{name: b, v: 3, id: t}, {name: a, v: 1, id: u}]}`, []string{"l[b].v"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var values []any
			require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "[%s, %s, %s]", c.first, c.second, c.got), &values))
			var paths []string
			for _, d := range differences("", values[:2], values[2]) {
				paths = append(paths, d.path)
			}
			assert.Equal(t, c.want, paths)
		})
	}
}

func TestOnlyTimesFromTheClockAreMasked(t *testing.T) {
	now := time.Now()
	for text, want := range map[string]string{
		"at " + now.Format(time.RFC3339Nano) + ".":      "at <time>.",
		now.AddDate(1, 0, 0).UTC().Format(time.RFC3339): "<time>",
		"backup-" + now.Format("20060102-150405"):       "backup-<time>",
		fmt.Sprint(now.Unix(), " ", now.UnixMilli()):    "<time> <time>",
		"2020-01-02T03:04:05Z":                          "2020-01-02T03:04:05Z",
		"1073741824":                                    "1073741824",
		"21474836480000":                                "21474836480000",
	} {
		assert.Equal(t, want, maskTimes(text))
	}
}
