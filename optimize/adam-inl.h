// Adam's arithmetic, in the vocabulary of device/lanes.h. Each back end
// includes it inside its own namespace.

// What is the same for all of a parameter's elements.
template <class V>
class Adam {
  using L = LaneOf<V>;

 public:
  GEMOPS_LANES Adam(const optimize::AdamSettings& settings, float step)
      : scales_(settings.gradient_scale_at != nullptr),
        joins_decay_(!settings.decoupled && settings.weight_decay != 0),
        keeps_more_(settings.beta1 > 0.5),
        scale_(Splat<V>(scales_ ? *settings.gradient_scale_at : 1)),
        direction_(Splat<V>(settings.maximize ? -1 : 1)),
        weight_decay_(Splat<V>(settings.weight_decay)),
        weight1_(Splat<V>(keeps_more_ ? 1 - settings.beta1 : -settings.beta1)),
        beta2_(Splat<V>(settings.beta2)),
        weight2_(Splat<V>(1 - settings.beta2)),
        epsilon_(Splat<V>(settings.epsilon)) {
    const double rate = settings.learning_rate_at != nullptr
                            ? *settings.learning_rate_at
                            : settings.learning_rate;
    shrinkage_ =
        Splat<V>(settings.decoupled ? 1 - rate * settings.weight_decay : 1);
    // Each mean has so far taken in only 1 - beta^step of its whole weight.
    const L share1 = -std::expm1(step * static_cast<L>(settings.log_beta1));
    const L share2 = -std::expm1(step * static_cast<L>(settings.log_beta2));
    stride_ = Splat<V>(static_cast<L>(rate) / share1);
    root_share2_ = Splat<V>(std::sqrt(share2));
  }

  // Whether Update changes the gradient.
  GEMOPS_LANES bool scales() const { return scales_; }

  GEMOPS_LANES void Update(V (&x)[optimize::kAdamArrays], bool has_peak) const {
    auto& [parameter, gradient, mean, mean_square, peak] = x;
    if (scales_) gradient = Div(gradient, scale_);
    V slope = Mul(gradient, direction_);
    if (joins_decay_) slope = MulAdd(parameter, weight_decay_, slope);
    // As Lerp does, from the nearer end.
    mean = MulAdd(weight1_, Sub(slope, mean), keeps_more_ ? mean : slope);
    mean_square = MulAdd(Mul(weight2_, slope), slope, Mul(mean_square, beta2_));
    if (has_peak) peak = MaxOrNaN(peak, mean_square);
    const V spread =
        Add(Div(Sqrt(has_peak ? peak : mean_square), root_share2_), epsilon_);
    parameter =
        Sub(Mul(parameter, shrinkage_), Div(Mul(stride_, mean), spread));
  }

 private:
  bool scales_;
  bool joins_decay_;
  bool keeps_more_;
  V scale_;
  V direction_;
  V weight_decay_;
  V weight1_;
  V beta2_;
  V weight2_;
  V epsilon_;
  V shrinkage_;
  V stride_;
  V root_share2_;
};
