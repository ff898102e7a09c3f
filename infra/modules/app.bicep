param name string
param location string
param tags object
param identityName string
param insightsName string
param packageUrl string
param instanceMemoryMB int
param subnetId string?

@description('The storage accounts that the host itself signs in to.')
param connections { setting: string, endpoints: object }[]
param settings object

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' existing = {
  name: identityName
}

resource insights 'Microsoft.Insights/components@2020-02-02' existing = {
  name: insightsName
}

var clientId = identity.properties.clientId
var connectionSettings = map(connections, each => {
  '${each.setting}__credential': 'managedidentity'
  '${each.setting}__clientId': clientId
  '${each.setting}__blobServiceUri': each.endpoints.blob
  '${each.setting}__queueServiceUri': each.endpoints.queue
  '${each.setting}__tableServiceUri': each.endpoints.table
})
var ownSettings = {
  AZURE_CLIENT_ID: clientId
  PYTHON_THREADPOOL_THREAD_COUNT: '32' // Python's own choice, 5 on one core, is less than host.json lets run at once
  APPLICATIONINSIGHTS_CONNECTION_STRING: insights.properties.ConnectionString
  APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${clientId};Authorization=AAD'
}
var allSettings = shallowMerge(concat(connectionSettings, [ownSettings, settings]))

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  tags: tags
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  tags: union(tags, { 'azd-service-name': 'app' })
  kind: 'functionapp,linux'
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identity.id}': {} } }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identity.id
    virtualNetworkSubnetId: subnetId
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: map(items(allSettings), each => { name: each.key, value: each.value })
    }
    functionAppConfig: {
      runtime: { name: 'python', version: '3.15' }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packageUrl
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identity.id }
        }
      }
      scaleAndConcurrency: {
        instanceMemoryMB: instanceMemoryMB
        maximumInstanceCount: 40
        // Python's default is 1, so that requests side by side would each wait for a new instance.
        triggers: { http: { perInstanceConcurrency: 4 } }
      }
    }
  }
}

output id string = app.id
output url string = 'https://${app.properties.defaultHostName}'
