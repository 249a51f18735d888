package plan

// guard names a check on which an invariant rests. The search in this package's tests switches each off
// in turn, and must then find a history that breaks one. Nothing else can switch them off.
type guard string

const (
	confirmsListing         guard = "the server's inventory lists a member before it is marked"
	checksMarker            guard = "only a marked object is deleted"
	readsFormerFromServer   guard = "a former member is judged as the server has it"
	checksParentExists      guard = "no inventory is made for a parent that has gone"
	checksParentIsCurrent   guard = "an outdated parent deletes nothing"
	stopsWhenOvertaken      guard = "a pass ends if another writes its inventory"
	withholdsReference      guard = "what is kept gets no reference"
	disownsAtOnce           guard = "an orphan loses its reference before its turn"
	readsOwnerAfterObject   guard = "the owner is read after the object that gains a reference"
	checksParentTerminates  guard = "ApplySet tears down only for a terminating parent"
	readsParentFirst        guard = "a teardown reads the inventory after the parent"
	seesLostReference       guard = "an inventory's lost reference means orphan propagation"
	needsEvidence           guard = "an existing object is claimed only on evidence"
	marksBorrowed           guard = "an object that is taken without evidence says so"
	sparesOccupiedNamespace guard = "a Namespace stays for the members that remain in it"
	listsContents           guard = "a list shows that a Namespace or a CRD holds no data"
	holdsWhatIsUsed         guard = "a former member stays while a member uses it"
	judgesUsersByServer     guard = "a pass that prunes judges its workloads by the server"
	namesFinalizerFirst     guard = "the inventory names a finalizer before the parent gets it"
	listsGivenMembers       guard = "the given members stand in for a lost inventory"
)

func (p *pass) has(g guard) bool { return p.want.without != g }
