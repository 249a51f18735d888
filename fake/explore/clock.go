package explore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// timeLike matches a date with a time of day, however it is punctuated, or else what may be a Unix
// time in seconds or less. The first and the second group end with the last digit of the seconds.
var timeLike = regexp.MustCompile(
	`(20\d\d-?[01]\d-?[0-3]\d[Tt _-]?[0-2]\d[:.-]?[0-5]\d[:.-]?[0-5]\d)(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?\b|\b(\d{10})(?:\d{3}){0,3}\b`)

// replaceTimes replaces each time that may have come from the clock. One that is long past is a
// constant. replace gets the time, split after its seconds.
func replaceTimes(text string, replace func(seconds, rest string) string) string {
	if countDigits(text) < len("1700000000") {
		return text
	}
	return timeLike.ReplaceAllStringFunc(text, func(match string) string {
		groups := timeLike.FindStringSubmatch(match)
		date, unix := groups[1], groups[2]
		seconds, _ := strconv.ParseInt(unix, 10, 64) // It is 0 for a date.
		isRecentDate := strings.ReplaceAll(date, "-", "") >= time.Now().AddDate(0, 0, -2).Format("20060102")
		if !isRecentDate && time.Since(time.Unix(seconds, 0)).Abs() > time.Hour {
			return match
		}
		return replace(date+unix, match[len(date+unix):])
	})
}

// countDigits is much faster than timeLike, and rules out most texts.
func countDigits(text string) (n int) {
	for _, c := range []byte(text) {
		if '0' <= c && c <= '9' {
			n++
		}
	}
	return n
}

func maskTimes(text string) string {
	return replaceTimes(text, func(string, string) string { return "<time>" })
}

// timesIn lists the times in an object, other than the server's own.
func timesIn(obj kind.Object) (times []string) {
	for _, value := range leaves(contentOf(obj)) {
		replaceTimes(value, func(seconds, _ string) string {
			times = append(times, seconds)
			return ""
		})
	}
	slices.Sort(times)
	return times
}

// checkClock finds a controller that stores the time in each pass. Kubernetes keeps whole seconds, so
// here its second pass changes nothing, while in a cluster it would go on for ever.
func (e *exploration) checkClock(ctx context.Context, undisturbed *record) error {
	if !slices.ContainsFunc(undisturbed.steps, func(s *stepRecord) bool { return slices.ContainsFunc(s.changes, change.movesTimes) }) {
		return nil
	}
	rec := e.play(ctx, variation{atRest: (*run).probeClock})
	// Any other stop may come from the times that the probe has changed.
	var found *problem
	if errors.As(rec.stop, &found) && found.class == ticking {
		return e.undisturbedError(rec)
	}
	return context.Cause(ctx)
}

func (c change) movesTimes() bool {
	return c.byController && c.New != nil && !slices.Equal(timesIn(c.Old), timesIn(c.New))
}

// probeClock changes the stored times. Only a controller that writes them again is worth the wait
// for the next second, which tells whether it has them from the clock.
func (r *run) probeClock() {
	if r.writesTimesAfter(r.changeTimes) && r.writesTimesAfter(awaitNextSecond) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.halt(&problem{class: ticking, text: fmt.Sprintf(
			"the controller never rests: each pass stores the time, in %s; store it only when something else changes", r.current().lastChange())})
	}
}

func awaitNextSecond() {
	next := time.Now().Truncate(time.Second).Add(time.Second)
	for time.Now().Before(next) {
		time.Sleep(time.Until(next))
	}
}

func (r *run) writesTimesAfter(event func()) bool {
	r.mu.Lock()
	event()
	r.catchUp(false)
	before := len(r.current().changes)
	r.mu.Unlock()
	rested := r.rest()
	r.mu.Lock()
	defer r.mu.Unlock()
	return rested && slices.ContainsFunc(r.current().changes[before:], change.movesTimes)
}

// changeTimes moves each time by five seconds.
func (r *run) changeTimes() {
	for key, obj := range r.objects {
		if len(timesIn(obj)) == 0 {
			continue
		}
		r.edit(key, func(obj kind.Object) {
			data, err := json.Marshal(obj)
			if err == nil {
				err = json.Unmarshal([]byte(replaceTimes(string(data), func(seconds, rest string) string {
					last := len(seconds) - 1
					return seconds[:last] + string("5678901234"[seconds[last]-'0']) + rest
				})), obj)
			}
			if err != nil {
				r.halt(err)
			}
			obj.SetNamespace(key.Namespace)
			obj.SetName(key.Name)
		})
	}
}
