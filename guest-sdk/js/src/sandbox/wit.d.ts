declare module "cofferdam:function/host@1.0.0" {
  const services: import("../runtime/host.js").Services;
  export default services;
}

declare module "cofferdam:function/state@1.0.0" {
  const state: import("../runtime/host.js").StateStore;
  export default state;
}

/** Written by the build. See `build/places.js`. */
declare const COFFERDAM_PLACES: import("./places.js").Places;
