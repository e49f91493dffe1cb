// The two-level model, non-centred and vectorised, for J tests of K arms. nu = 0 gives Gaussian effects.
data {
  int J;
  int K;
  matrix[J, K] y;
  matrix[J, K] own;
  vector[J] shared;
  matrix[J, K] launched;
  real s;
  real hyper_df;
  real nu;
}
transformed data {
  // Whitens errors of covariance diag(own) + shared in O(K), with no matrix to factor.
  matrix[J, K] w = inv(own);
  vector[K] ones = ones_vector(K);
  vector[J] tie = shared ./ (1 + shared .* (w * ones));
}
parameters {
  real theta;
  real<lower=0> sigma_mu;
  real<lower=0> sigma_delta;
  vector[J] z_mu;
  matrix[J, K] z_delta;
  vector<lower=0>[nu > 0 ? J : 0] precision;
}
model {
  matrix[J, K] spread = rep_matrix(sigma_mu * z_mu, K) + sigma_delta * z_delta;
  matrix[J, K] error = y - theta - (nu > 0 ? diag_pre_multiply(inv_sqrt(precision), spread) : spread);
  matrix[J, K] weighted = w .* error;
  target += -0.5 * (sum(weighted .* error) - dot_product(tie, square(weighted * ones)));
  theta ~ normal(0, s);
  [sigma_mu, sigma_delta] ~ student_t(hyper_df, 0, s);
  z_mu ~ std_normal();
  to_vector(z_delta) ~ std_normal();
  if (nu > 0) precision ~ gamma(nu / 2, nu / 2);
}
generated quantities {
  real total;
  vector[20] first_arms;
  {
    matrix[J, K] spread = rep_matrix(sigma_mu * z_mu, K) + sigma_delta * z_delta;
    matrix[J, K] delta = theta + (nu > 0 ? diag_pre_multiply(inv_sqrt(precision), spread) : spread);
    total = sum(launched .* delta);
    first_arms = delta[1:20, 1];
  }
}
