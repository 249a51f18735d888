package jsonval

import (
	"errors"
	"hash/maphash"
	"io"

	jsoniter "github.com/json-iterator/go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// statusKey is the key of the status in an entry's fieldsV1.
const statusKey = "f:status"

var (
	// An entry's time moves with each write of its manager, also one to the status.
	omitFieldsAndTime = newOmissions([][]string{{"fieldsV1"}, {"time"}})
	omitStatus        = newOmissions([][]string{{statusKey}})
	ownsNothing       = Hash(map[string]any{})
)

// HashManagedFields digests who owns an object's fields, apart from its status. A Go struct and the
// JSON of one object have the same hash. It is 0 if nobody owns any.
func HashManagedFields(obj any) (sum uint64) {
	h := newStoredHasher()
	add := func(entry any, owned uint64) {
		if owned != ownsNothing && owned != tagNull {
			sum += Mix(h.json(entry, omitFieldsAndTime), owned)
		}
	}
	switch obj := obj.(type) {
	case map[string]any:
		entries, _ := Get(obj, "metadata", "managedFields").([]any)
		for _, item := range entries {
			entry, _ := item.(map[string]any)
			add(entry, h.json(entry["fieldsV1"], omitStatus))
		}
	case metav1.Object:
		entries := obj.GetManagedFields()
		for i := range entries {
			add(&entries[i], hashOwned(entries[i].FieldsV1))
		}
	}
	if h.c.err != nil {
		return matchesNothing()
	}
	return sum
}

// HashRawManagedFields is many times faster than HashManagedFields, because it does not parse them.
// It leaves out the entries of the status subresource. Unlike that hash, it can differ for two objects
// with the same owners, so it is good only for comparing two copies from one cache.
func HashRawManagedFields(obj metav1.Object) uint64 {
	h, entries := uint64(tagList), obj.GetManagedFields()
	for i := range entries {
		e := &entries[i]
		if e.Subresource == "status" || e.FieldsV1 == nil {
			continue
		}
		// This returns the bytes that it holds.
		text, _ := e.FieldsV1.MarshalJSON()
		for _, name := range [...]string{e.Manager, string(e.Operation), e.APIVersion, e.Subresource} {
			h = Mix(h, HashString(name))
		}
		h = Mix(h, maphash.Bytes(seed, text))
	}
	return h
}

func hashOwned(fields *metav1.FieldsV1) uint64 {
	if fields == nil {
		return tagNull
	}
	sum, ok := readFieldsV1(fields, func(in *jsoniter.Iterator) uint64 { return hashFieldsTree(in, omitStatus) })
	if !ok {
		return matchesNothing()
	}
	return sum
}

// readFieldsV1 reads the maps within maps that a Go struct holds as JSON text. They are most of a
// cached object, so it streams them with the library that structured-merge-diff uses for them.
func readFieldsV1[T any](fields *metav1.FieldsV1, read func(*jsoniter.Iterator) T) (result T, ok bool) {
	text, err := fields.MarshalJSON()
	if err != nil {
		return result, false
	}
	in := jsoniter.ConfigDefault.BorrowIterator(text)
	defer jsoniter.ConfigDefault.ReturnIterator(in)
	result = read(in)
	if in.Error != nil {
		return result, false
	}
	// Looking ahead gives io.EOF if only white space is left.
	in.WhatIsNext()
	return result, errors.Is(in.Error, io.EOF)
}

// readFieldsTree fails on anything but a map or a null.
func readFieldsTree(in *jsoniter.Iterator) any {
	if in.ReadNil() {
		return nil
	}
	tree := map[string]any{}
	in.ReadMapCB(func(in *jsoniter.Iterator, key string) bool {
		tree[key] = readFieldsTree(in)
		return in.Error == nil
	})
	return tree
}

// hashFieldsTree gives the [Hash] of what readFieldsTree would return.
func hashFieldsTree(in *jsoniter.Iterator, omit omissions) uint64 {
	if in.ReadNil() {
		return tagNull
	}
	var sum uint64
	in.ReadMapCB(func(in *jsoniter.Iterator, key string) bool {
		if below, isOmitted := omit.under(key); isOmitted {
			in.Skip()
		} else {
			sum += Mix(HashString(key), hashFieldsTree(in, below))
		}
		return in.Error == nil
	})
	return Mix(tagMap, sum)
}
