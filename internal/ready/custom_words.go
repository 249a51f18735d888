package ready

import (
	"regexp"
	"slices"
	"strings"
)

// sense is what a phase says about an object, or the name of a condition if that condition is true.
type sense int

const (
	// neutral is a text with none of the words below, which holds nothing back.
	neutral sense = iota
	good
	// busy is work that has not ended.
	busy
	// impaired is trouble that often passes by itself.
	impaired
	// broken is a failure.
	broken
)

// The vocabulary is plain English, in lower case. An underscore joins words that must follow each other.
var (
	brokenWords = strings.Fields(`failed failure failures fail error errors errored err invalid stalled
		fatal unrecoverable rejected denied aborted misconfigured`)
	impairedWords = strings.Fields(`degraded unhealthy unavailable unreachable unschedulable unready unsynced unresolved
		failing missing lost orphan orphaned conflict conflicted blocked expired offline out_of_sync back_off backoff`)
	busyWords = strings.Fields(`pending waiting queued in_progress inprogress progressing reconciling processing creating
		provisioning initializing installing deploying starting restarting updating upgrading scaling issuing rolling_out deleting`)
	goodWords = strings.Fields(`ready available healthy synced synchronized reconciled up_to_date accepted admitted programmed
		resolved valid established installed deployed applied configured provisioned initialized scheduled bound compliant`)
	endWords = strings.Fields(`succeeded successful success complete completed`)
	// goodStateWords are good in a phase. As conditions they are false in many a healthy object that is idle.
	goodStateWords = strings.Fields(`running active online serving operational ok green`)
	// steadyWords end in -ing, but name work that goes on for as long as all is well.
	steadyWords = strings.Fields(`listening watching monitoring streaming replicating polling working operating passing existing`)
	// offers have a good word, but are false when all is well.
	offers    = strings.Fields(`update_available updates_available upgrade_available version_available`)
	negations = strings.Fields(`no not non without`)
)

// wordPattern splits camelCase, UPPER_CASE and sentences alike.
var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// wordStart finds where a word begins after an acronym, as in DNSReady.
var wordStart = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)

// words are the words of a text, in lower case.
type words []string

func wordsOf(text string) words {
	found := wordPattern.FindAllString(wordStart.ReplaceAllString(text, "$1 $2"), -1)
	for i := range found {
		found[i] = strings.ToLower(found[i])
	}
	return found
}

func (w words) has(vocabulary []string) bool {
	joined := "_" + strings.Join(w, "_") + "_"
	return slices.ContainsFunc(vocabulary, func(word string) bool { return strings.Contains(joined, "_"+word+"_") })
}

// sense is that of the gravest word. A negation turns a good word into trouble, as in NotReady, and
// cancels any other that follows it, as in NoErrors.
func (w words) sense() sense {
	stated, negated := w, words(nil)
	if i := slices.IndexFunc(w, func(word string) bool { return slices.Contains(negations, word) }); i >= 0 {
		stated = w[:i]
		negated = w[i:]
	}
	// In ProvisioningSucceeded the work has ended. In "waiting to be ready" it has not.
	hasEnded := len(w) > 0 && w[len(w)-1:].has(endWords) && !w.has([]string{"waiting", "pending"})
	switch {
	case w.has(offers):
		return neutral
	case stated.has(brokenWords):
		return broken
	case stated.has(impairedWords), negated.has(slices.Concat(goodWords, endWords, goodStateWords, []string{"found"})):
		return impaired
	case stated.has(busyWords) && !hasEnded:
		return busy
	case stated.has(goodWords), stated.has(endWords):
		return good
	default:
		return neutral
	}
}

// senseOfState reads the value of a field such as phase. There, any word in -ing names work that has
// not ended, and the colour red is trouble.
func senseOfState(text string) sense {
	w := wordsOf(text)
	endsInIng := slices.ContainsFunc(w, func(word string) bool { return strings.HasSuffix(word, "ing") })
	switch s := w.sense(); {
	case s != neutral:
		return s
	case w.has(goodStateWords), w.has(steadyWords):
		return good
	case endsInIng:
		return busy
	case strings.EqualFold(text, "red"):
		return impaired
	default:
		return neutral
	}
}
