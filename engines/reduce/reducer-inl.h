// What a reduction's engines need to know of a functor. A functor derives from
// Reducer, overrides what differs, and adds
//
//   template <class L> static constexpr L kIdentity;
//   template <class V> static V Merge(V a, V b);
//
// An engine merges at most 128 elements into a Lane, and then the lanes into a
// Total. So lanes can be narrow, and a sum's error does not grow with its
// length.

struct Reducer {
  // The dtypes that the functor is compiled for.
  static constexpr DTypeSet kDTypes = kAnyDType;

  // Whether the input may have another dtype than the iteration's.
  static constexpr bool kConverts = false;

  // Whether the functor also returns the index of the first best element, as
  // argmax does. Such a functor has
  //   template <class V> static Mask Beats(V challenger, V best);
  static constexpr bool kFindsIndex = false;

  // For an input of type T: the type that its elements are read as, the type of
  // a lane, and the type of a total.
  template <class T>
  using Element = T;
  template <class T>
  using Lane = LaneFor<T>;
  template <class T>
  using Total = LaneFor<T>;

  // Maps an element to the value that is merged into a lane.
  template <class T, class V>
  static GEMOPS_LANES V Lift(V element) {
    return element;
  }
};

struct Additive : Reducer {
  template <class L>
  static constexpr L kIdentity = 0;

  template <class V>
  static GEMOPS_LANES V Merge(V a, V b) {
    return Add(a, b);
  }
};

// A total, and the index of the element that it came from.
template <class Value, class Index>
struct Partial {
  Value value;
  Index index;
};

// Merges two partials. Ties go to the lower index, so the order of merging
// cannot change the index found.
template <class Op, class Value, class Index>
GEMOPS_LANES Partial<Value, Index> MergePartials(Partial<Value, Index> a,
                                                 Partial<Value, Index> b) {
  if constexpr (Op::kFindsIndex) {
    const bool b_wins =
        Or(Op::Beats(b.value, a.value),
           AndNot(Op::Beats(a.value, b.value), b.index < a.index));
    return {b_wins ? b.value : a.value, b_wins ? b.index : a.index};
  } else {
    return {Op::Merge(a.value, b.value), 0};
  }
}
