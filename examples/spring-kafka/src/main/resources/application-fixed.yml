spring.kafka:
  bootstrap-servers: kafka.test:9092
  consumer:
    group-id: shipping
    auto-offset-reset: earliest
orders:
  topic: orders
  api: http://shipping.test:8080
  health-port: 8081
